# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/capture/perf_opener.c \
	lib/capture/perf_opener.h
