# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/capture/bpf_call.h \
	lib/capture/bpf_functions.c \
	lib/capture/bpf_functions.h \
	lib/capture/bpf_ring.c \
	lib/capture/bpf_ring.h \
	lib/capture/counter_set.c \
	lib/capture/counter_set.h \
	lib/capture/descriptor_set.c \
	lib/capture/descriptor_set.h \
	lib/capture/event_ids.c \
	lib/capture/event_ids.h \
	lib/capture/leader_sampling.c \
	lib/capture/leader_sampling.h \
	lib/capture/off_cpu_loader.c \
	lib/capture/off_cpu_loader.h \
	lib/capture/off_cpu_sample.c \
	lib/capture/off_cpu_sample.h \
	lib/capture/perf_clock.c \
	lib/capture/perf_clock.h \
	lib/capture/perf_opener.c \
	lib/capture/perf_opener.h \
	lib/capture/records.h \
	lib/capture/refusal.c \
	lib/capture/refusal.h \
	lib/capture/ring.c \
	lib/capture/ring.h \
	lib/capture/ring_merge.c \
	lib/capture/ring_merge.h \
	lib/capture/ring_set.c \
	lib/capture/ring_set.h \
	lib/capture/sample.h \
	lib/capture/sampler.c \
	lib/capture/sampler.h \
	lib/capture/sampling_trial.c \
	lib/capture/sampling_trial.h \
	lib/capture/signal_log.c \
	lib/capture/signal_log.h

bpf_headers = lib/capture/bpf/kernel_types.h lib/capture/bpf/off_cpu.h lib/capture/bpf/owner.h
EXTRA_DIST += $(bpf_headers) lib/capture/bpf/.clang-tidy lib/capture/bpf/off_cpu.bpf.c

# The programs are the same for every architecture, so the build machine's headers serve.
BPF_CFLAGS = -target bpf -mcpu=v3 -O2 -g -ffile-prefix-map=$(abs_builddir)=. -std=gnu11 -Wall \
	-Wextra -Wno-unused-parameter $(WERROR) $(LIBBPF_CFLAGS) \
	-idirafter /usr/include/$(shell $(CLANG) -print-multiarch)

if WITH_OFF_CPU
BUILT_SOURCES += lib/capture/bpf/off_cpu.skel.h
CLEANFILES += $(addprefix lib/capture/bpf/off_cpu.,bpf.o linked.o skel.h)

lib/capture/off_cpu_loader.$(OBJEXT): lib/capture/bpf/off_cpu.skel.h

# Linking leaves out the DWARF, and keeps the BTF.
lib/capture/bpf/off_cpu.skel.h: lib/capture/bpf/off_cpu.bpf.c $(bpf_headers)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(CLANG) $(BPF_CFLAGS) -c $< -o $(@:skel.h=bpf.o) && \
	$(BPFTOOL) gen object $(@:skel.h=linked.o) $(@:skel.h=bpf.o) && \
	$(BPFTOOL) gen skeleton $(@:skel.h=linked.o) name off_cpu_bpf >$@.new && mv $@.new $@
endif

print-bpf-flags:
	@echo $(BPF_CFLAGS)
.PHONY: print-bpf-flags
