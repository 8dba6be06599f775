# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/perfdata/compressor.c \
	lib/perfdata/compressor.h \
	lib/perfdata/counter_format.h \
	lib/perfdata/decode.c \
	lib/perfdata/decode.h \
	lib/perfdata/disk_io.c \
	lib/perfdata/disk_io.h \
	lib/perfdata/disk_io_aio.c \
	lib/perfdata/disk_io_uring.c \
	lib/perfdata/event_table.c \
	lib/perfdata/event_table.h \
	lib/perfdata/features.c \
	lib/perfdata/features.h \
	lib/perfdata/file_encoder.c \
	lib/perfdata/file_encoder.h \
	lib/perfdata/format.h \
	lib/perfdata/input.c \
	lib/perfdata/input.h \
	lib/perfdata/reader.c \
	lib/perfdata/reader.h \
	lib/perfdata/record_window.c \
	lib/perfdata/record_window.h \
	lib/perfdata/segment_info.c \
	lib/perfdata/segment_info.h \
	lib/perfdata/sorter.c \
	lib/perfdata/sorter.h \
	lib/perfdata/word_matcher.c \
	lib/perfdata/word_matcher.h
