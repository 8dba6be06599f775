/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* selection_options.h: the SELECTION options, and what every command that scans one prints. */
#pragma once

#include <getopt.h>

#include "base/error.h"
#include "profile/scan.h"

enum {
	OPTION_STATE_DIR = 0x1000,
	OPTION_HOST,
	OPTION_SESSION,
	OPTION_SINCE,
	OPTION_UNTIL,
	OPTION_EVENT,
	OPTION_WALL,
	OPTION_PID,
	OPTION_COMM,
	OPTION_UNIT,
	OPTION_CGROUP,
	OPTION_CONTEXT,
};

/* clang-format off */
/* For a getopt_long() table: the options that a scan applies by itself. */
#define RANGE_OPTIONS                                               \
	{ "state-dir", required_argument, NULL, OPTION_STATE_DIR }, \
	{ "host",      required_argument, NULL, OPTION_HOST },      \
	{ "session",   required_argument, NULL, OPTION_SESSION },   \
	{ "since",     required_argument, NULL, OPTION_SINCE },     \
	{ "until",     required_argument, NULL, OPTION_UNTIL }

#define SELECTION_OPTIONS                                       \
	RANGE_OPTIONS,                                          \
	{ "event",   required_argument, NULL, OPTION_EVENT },   \
	{ "wall",    no_argument,       NULL, OPTION_WALL },    \
	{ "pid",     required_argument, NULL, OPTION_PID },     \
	{ "comm",    required_argument, NULL, OPTION_COMM },    \
	{ "unit",    required_argument, NULL, OPTION_UNIT },    \
	{ "cgroup",  required_argument, NULL, OPTION_CGROUP },  \
	{ "context", required_argument, NULL, OPTION_CONTEXT }
/* clang-format on */

#define RANGE_HELP                                                                                  \
	"Selection, from the FILEs (directories too; \"-\" is standard input) or else the store:\n" \
	"  --since TIME, --until TIME\n"                                                            \
	"                      10m, \"10 min ago\", 14:03, \"yesterday 14:03\", ISO 8601, @epoch\n" \
	"  --host PATTERN      of these hosts, where there are several\n"                           \
	"  --session NAME      needed if several sessions recorded that time\n"                     \
	"  --state-dir DIR     the store, if not $PERFKEEP_STATE_DIR or /var/lib/perfkeep\n"

#define SELECTION_HELP                                                                      \
	RANGE_HELP                                                                          \
	"  --event NAME        samples of this event\n"                                     \
	"  --wall              time on the CPU and off it, of a recording with --off-cpu\n" \
	"  --pid PID,...       of these processes\n"                                        \
	"  --comm PATTERN      of threads or processes of this name\n"                      \
	"  --unit PATTERN      of this systemd unit or slice\n"                             \
	"  --cgroup PATH       of this cgroup and those below it\n"                         \
	"  --context CONTEXT   taken in task, softirq, hardirq, nmi or unknown\n"

/* Start from SELECTION_OPTIONS_INIT. */
struct selection_options {
	struct selection selection;
	const char *since, *until;
	unsigned filters_given; /* a bit for each option */
};

#define SELECTION_OPTIONS_INIT ((struct selection_options){ .selection = SELECTION_ALL })

/* Takes a result of getopt_long(). Returns 1 if it is one of these options, 0 if not. */
int selection_options_take(struct selection_options *options, int option, const char *value,
			   struct error *err);
/* Completes options->selection. Calling it again moves times such as "10m" up to the present. */
int selection_options_finish(struct selection_options *options, char *const *files, size_t n_files,
			     struct error *err);

/* Has the scan show its progress, if it lasts and standard error is a terminal. */
void show_progress(struct scan *scan);
/*
 * Ends the progress line and reports gaps, losses and damage on standard error. Returns the exit
 * status that they call for: a failure only if every file that the user named is damaged.
 */
int report_flaws(const struct scan *scan);
