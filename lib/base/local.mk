# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/base/array.c \
	lib/base/array.h \
	lib/base/buffer.c \
	lib/base/buffer.h \
	lib/base/build_id.c \
	lib/base/build_id.h \
	lib/base/capabilities.c \
	lib/base/capabilities.h \
	lib/base/cleanup.h \
	lib/base/clock.h \
	lib/base/cpu_list.c \
	lib/base/cpu_list.h \
	lib/base/cursor.h \
	lib/base/directory_names.c \
	lib/base/directory_names.h \
	lib/base/error.c \
	lib/base/error.h \
	lib/base/file.c \
	lib/base/file.h \
	lib/base/gzip.c \
	lib/base/gzip.h \
	lib/base/hash.h \
	lib/base/json.c \
	lib/base/json.h \
	lib/base/macros.h \
	lib/base/quantity.c \
	lib/base/quantity.h \
	lib/base/text.c \
	lib/base/text.h \
	lib/base/thread.c \
	lib/base/thread.h \
	lib/base/untrusted_file.c \
	lib/base/untrusted_file.h \
	lib/base/work_queue.c \
	lib/base/work_queue.h
