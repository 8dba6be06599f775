# SPDX-License-Identifier: LGPL-2.1-or-later
libperfkeep_a_SOURCES += \
	lib/event/event.c \
	lib/event/event.h \
	lib/event/generic.c \
	lib/event/generic.h \
	lib/event/host.c \
	lib/event/host.h \
	lib/event/modifiers.c \
	lib/event/modifiers.h \
	lib/event/nearest.c \
	lib/event/nearest.h \
	lib/event/parse.c \
	lib/event/pmu.c \
	lib/event/pmu.h \
	lib/event/resolve.c \
	lib/event/resolve.h \
	lib/event/terms.c \
	lib/event/terms.h \
	lib/event/tracepoint.c \
	lib/event/tracepoint.h
