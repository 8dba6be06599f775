# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/control/client.c \
	lib/control/client.h \
	lib/control/protocol.c \
	lib/control/protocol.h \
	lib/control/server.c \
	lib/control/server.h
