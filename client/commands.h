/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* commands.h: every subcommand, in the order that --help lists them. */
#pragma once

#include "command.h"

/* X(name) stands for "const struct command name_command", defined in name.c. */
#define FOR_EACH_COMMAND(X) \
	X(record)           \
	X(start)            \
	X(stop)             \
	X(pause)            \
	X(resume)           \
	X(rotate)           \
	X(snapshot)         \
	X(status)           \
	X(doctor)           \
	X(segments)         \
	X(verify)           \
	X(reload)           \
	X(top)              \
	X(report)           \
	X(flamegraph)       \
	X(diff)             \
	X(extract)          \
	X(convert)          \
	X(bundle)           \
	X(events)           \
	X(counters)

#define DECLARE_COMMAND(name) extern const struct command name##_command;
FOR_EACH_COMMAND(DECLARE_COMMAND)
