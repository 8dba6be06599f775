# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/profile/context.c \
	lib/profile/context.h \
	lib/profile/counter_series.c \
	lib/profile/counter_series.h \
	lib/profile/coverage.c \
	lib/profile/coverage.h \
	lib/profile/scan.c \
	lib/profile/scan.h \
	lib/profile/selection.h \
	lib/profile/source_list.c \
	lib/profile/source_list.h \
	lib/profile/wall_time.c \
	lib/profile/wall_time.h
