# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/record/archivist.c \
	lib/record/archivist.h \
	lib/record/backlog.c \
	lib/record/backlog.h \
	lib/record/checkup.c \
	lib/record/checkup.h \
	lib/record/context.c \
	lib/record/context.h \
	lib/record/counting.c \
	lib/record/counting.h \
	lib/record/drain.c \
	lib/record/drain.h \
	lib/record/flight_recorder.c \
	lib/record/flight_recorder.h \
	lib/record/options.c \
	lib/record/options.h \
	lib/record/pipeline.c \
	lib/record/pipeline.h \
	lib/record/plan.c \
	lib/record/plan.h \
	lib/record/pressure.c \
	lib/record/pressure.h \
	lib/record/rate_scale.c \
	lib/record/rate_scale.h \
	lib/record/recording.c \
	lib/record/recording.h \
	lib/record/sample_writer.c \
	lib/record/sample_writer.h \
	lib/record/segmenter.c \
	lib/record/segmenter.h \
	lib/record/sideband.c \
	lib/record/sideband.h \
	lib/record/status.c \
	lib/record/tally.h \
	lib/record/target.c \
	lib/record/target.h
