# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/perfdata/format.h \
	lib/perfdata/segment_info.c \
	lib/perfdata/segment_info.h
