# SPDX-License-Identifier: LGPL-2.1-or-later
bin_PROGRAMS += perfkeep
perfkeep_SOURCES = \
	client/bundle.c \
	client/child.c \
	client/child.h \
	client/command.c \
	client/command.h \
	client/commands.h \
	client/convert.c \
	client/counters.c \
	client/daemon_arguments.c \
	client/daemon_arguments.h \
	client/diff.c \
	client/doctor.c \
	client/events.c \
	client/export_status.c \
	client/export_status.h \
	client/extract.c \
	client/extract.h \
	client/flamegraph.c \
	client/flamegraph.h \
	client/main.c \
	client/output.c \
	client/output.h \
	client/pause.c \
	client/query.c \
	client/query.h \
	client/record.c \
	client/recording_arguments.c \
	client/recording_arguments.h \
	client/reload.c \
	client/report.c \
	client/resume.c \
	client/rotate.c \
	client/segments.c \
	client/selection_options.c \
	client/selection_options.h \
	client/snapshot.c \
	client/start.c \
	client/status.c \
	client/stop.c \
	client/store_status.c \
	client/store_status.h \
	client/store_walk.c \
	client/store_walk.h \
	client/table.c \
	client/table.h \
	client/tool.c \
	client/tool.h \
	client/top.c \
	client/verify.c

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = client/completion/perfkeep
