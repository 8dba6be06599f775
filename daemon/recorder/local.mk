# SPDX-License-Identifier: LGPL-2.1-or-later
sbin_PROGRAMS += perfkeepd
perfkeepd_SOURCES = \
	daemon/recorder/config_file.c \
	daemon/recorder/config_file.h \
	daemon/recorder/configuration.c \
	daemon/recorder/configuration.h \
	daemon/recorder/daemon_limits.c \
	daemon/recorder/daemon_limits.h \
	daemon/recorder/log.c \
	daemon/recorder/log.h \
	daemon/recorder/main.c \
	daemon/recorder/manager.c \
	daemon/recorder/manager.h \
	daemon/recorder/methods.c \
	daemon/recorder/methods.h \
	daemon/recorder/session.c \
	daemon/recorder/session.h
