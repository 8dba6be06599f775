# SPDX-License-Identifier: LGPL-2.1-or-later
bin_PROGRAMS += perfkeep
perfkeep_SOURCES = \
	client/command.c \
	client/command.h \
	client/commands.h \
	client/counters.c \
	client/events.c \
	client/main.c \
	client/selection_options.c \
	client/selection_options.h \
	client/table.c \
	client/table.h
