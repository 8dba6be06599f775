# SPDX-License-Identifier: LGPL-2.1-or-later
sbin_PROGRAMS += perfkeepd
# Bound at start, so that the opener never runs the dynamic linker nor pages in its tables.
perfkeepd_LDFLAGS = $(AM_LDFLAGS) -Wl,-z,relro,-z,now
perfkeepd_SOURCES = \
	$(daemon_common_sources) \
	daemon/recorder/configuration.c \
	daemon/recorder/configuration.h \
	daemon/recorder/cpu_budget.c \
	daemon/recorder/cpu_budget.h \
	daemon/recorder/daemon_limits.c \
	daemon/recorder/daemon_limits.h \
	daemon/recorder/governor.c \
	daemon/recorder/governor.h \
	daemon/recorder/introspection.c \
	daemon/recorder/introspection.h \
	daemon/recorder/keeper.c \
	daemon/recorder/keeper.h \
	daemon/recorder/main.c \
	daemon/recorder/main_loop.c \
	daemon/recorder/main_loop.h \
	daemon/recorder/manager.h \
	daemon/recorder/methods.c \
	daemon/recorder/methods.h \
	daemon/recorder/opener_channel.c \
	daemon/recorder/opener_channel.h \
	daemon/recorder/opener_child.c \
	daemon/recorder/opener_child.h \
	daemon/recorder/options_meaning.c \
	daemon/recorder/options_meaning.h \
	daemon/recorder/privileged_opener.c \
	daemon/recorder/privileged_opener.h \
	daemon/recorder/reload.c \
	daemon/recorder/reload.h \
	daemon/recorder/runner.c \
	daemon/recorder/runner.h \
	daemon/recorder/saved_session.c \
	daemon/recorder/saved_session.h \
	daemon/recorder/service.c \
	daemon/recorder/service.h \
	daemon/recorder/session.c \
	daemon/recorder/session.h \
	daemon/recorder/session_status.c \
	daemon/recorder/snapshot.c \
	daemon/recorder/snapshot.h \
	daemon/recorder/supervision.c \
	daemon/recorder/supervision.h \
	daemon/recorder/triggers.c \
	daemon/recorder/triggers.h
