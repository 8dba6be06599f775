# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/store/layout.c \
	lib/store/layout.h \
	lib/store/symbol_archive.h
