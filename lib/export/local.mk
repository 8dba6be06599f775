# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/export/ledger.c \
	lib/export/ledger.h \
	lib/export/status.c \
	lib/export/status.h \
	lib/export/unsent.c \
	lib/export/unsent.h
