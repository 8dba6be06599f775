# SPDX-License-Identifier: LGPL-2.1-or-later
daemon_common_sources = \
	daemon/common/arguments.c \
	daemon/common/arguments.h \
	daemon/common/config_file.c \
	daemon/common/config_file.h \
	daemon/common/log.c \
	daemon/common/log.h \
	daemon/common/signals.c \
	daemon/common/signals.h \
	daemon/common/timer.c \
	daemon/common/timer.h
