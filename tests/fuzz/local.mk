# SPDX-License-Identifier: LGPL-2.1-or-later
# libFuzzer targets, each built from the .c file of its name. Only scripts/fuzz builds them.

fuzz_targets = \
	tests/fuzz/configuration \
	tests/fuzz/control \
	tests/fuzz/elf_names \
	tests/fuzz/event_syntax \
	tests/fuzz/event_tables \
	tests/fuzz/export_ledger \
	tests/fuzz/export_responses \
	tests/fuzz/export_settings \
	tests/fuzz/formulas \
	tests/fuzz/gopclntab \
	tests/fuzz/kallsyms \
	tests/fuzz/perf_data \
	tests/fuzz/perf_map \
	tests/fuzz/quantities \
	tests/fuzz/ring_records \
	tests/fuzz/unwinder

EXTRA_PROGRAMS = $(fuzz_targets)
EXTRA_DIST += tests/fuzz/__init__.py tests/fuzz/__main__.py tests/fuzz/binary_seeds.py \
	tests/fuzz/fuzz.h tests/fuzz/text_seeds.py

tests_fuzz_configuration_SOURCES = tests/fuzz/configuration.c daemon/common/config_file.c \
	daemon/recorder/configuration.c daemon/recorder/daemon_limits.c \
	daemon/recorder/options_meaning.c
tests_fuzz_event_syntax_SOURCES = tests/fuzz/event_syntax.c tests/unit/machine_model.c

exporter_objects = $(filter-out %/main.$(OBJEXT),$(perfkeep_exportd_OBJECTS))
tests_fuzz_export_responses_DEPENDENCIES = $(exporter_objects) libperfkeep.a
tests_fuzz_export_responses_LDADD = $(exporter_objects) $(perfkeep_exportd_LDADD)
tests_fuzz_export_settings_DEPENDENCIES = $(tests_fuzz_export_responses_DEPENDENCIES)
tests_fuzz_export_settings_LDADD = $(tests_fuzz_export_responses_LDADD)

tests_fuzz_export_responses_LDFLAGS = $(AM_LDFLAGS) \
	-Wl,--wrap=profile_sender_open,--wrap=courier_count,--wrap=courier_note_refusal
tests_fuzz_event_syntax_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=pfm_encode,--wrap=text_distance
tests_fuzz_perf_data_LDFLAGS = $(AM_LDFLAGS) \
	-Wl,--wrap=untrusted_file_open,--wrap=symbol_table_load_kallsyms
tests_fuzz_ring_records_LDFLAGS = $(AM_LDFLAGS) \
	-Wl,--wrap=file_locator_find,--wrap=file_locator_peek,--wrap=file_locator_open_root \
	-Wl,--wrap=perf_map_attach,--wrap=proc_scan_thread,--wrap=proc_scan_doubt \
	-Wl,--wrap=stack_memory_read,--wrap=tracepoint_foreach \
	-Wl,--wrap=symbol_archive_add_kernel,--wrap=kernel_map_refresh_modules,--wrap=directory_open

fuzz-targets: $(BUILT_SOURCES)
	$(MAKE) $(fuzz_targets) LDFLAGS='$(LDFLAGS) -fsanitize=fuzzer'
.PHONY: fuzz-targets
