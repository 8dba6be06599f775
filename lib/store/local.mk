# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/store/archive_files.c \
	lib/store/archive_files.h \
	lib/store/archive_kernel.c \
	lib/store/archive_stamp.c \
	lib/store/archive_stamp.h \
	lib/store/bucket_layout.c \
	lib/store/bucket_layout.h \
	lib/store/cache_layout.c \
	lib/store/cache_layout.h \
	lib/store/claim.c \
	lib/store/claim.h \
	lib/store/layout.c \
	lib/store/layout.h \
	lib/store/pins.c \
	lib/store/pins.h \
	lib/store/recovery.c \
	lib/store/recovery.h \
	lib/store/retention.c \
	lib/store/retention.h \
	lib/store/segment_audit.c \
	lib/store/segment_audit.h \
	lib/store/segment_file.c \
	lib/store/segment_file.h \
	lib/store/segment_index.c \
	lib/store/segment_index.h \
	lib/store/segment_state.h \
	lib/store/segment_writer.c \
	lib/store/segment_writer.h \
	lib/store/store_clock.c \
	lib/store/store_clock.h \
	lib/store/symbol_archive.c \
	lib/store/symbol_archive.h \
	lib/store/symbol_usage.c \
	lib/store/symbol_usage.h \
	lib/store/verification.c \
	lib/store/verification.h
