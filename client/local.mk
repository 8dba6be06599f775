# SPDX-License-Identifier: LGPL-2.1-or-later
bin_PROGRAMS += perfkeep
perfkeep_SOURCES = \
	client/child.c \
	client/child.h \
	client/command.c \
	client/command.h \
	client/commands.h \
	client/counters.c \
	client/daemon_arguments.c \
	client/daemon_arguments.h \
	client/events.c \
	client/main.c \
	client/pause.c \
	client/record.c \
	client/recording_arguments.c \
	client/recording_arguments.h \
	client/resume.c \
	client/rotate.c \
	client/segments.c \
	client/selection_options.c \
	client/selection_options.h \
	client/start.c \
	client/status.c \
	client/stop.c \
	client/table.c \
	client/table.h
