# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/capture/counter_set.c \
	lib/capture/counter_set.h \
	lib/capture/descriptor_set.c \
	lib/capture/descriptor_set.h \
	lib/capture/event_ids.c \
	lib/capture/event_ids.h \
	lib/capture/leader_sampling.c \
	lib/capture/leader_sampling.h \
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
	lib/capture/sampling_trial.h
