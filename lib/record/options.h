/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * options.h: what to record. One table serves the command line, the control protocol and the
 * configuration, so each option is checked the same way wherever it is typed.
 */
#pragma once

#include <stddef.h>

#include "base/cpu_list.h"
#include "perfdata/disk_io.h"
#include "record/pressure.h"

/* Below it, one record would move the step by which the kernel keeps to the cap too far. */
#define OFF_CPU_LOWEST_RATE_HZ 50

struct error;
struct json_object;
struct recording_options;

enum call_graph {
	CALL_GRAPH_AUTO,
	CALL_GRAPH_DWARF,
	CALL_GRAPH_FP,
	CALL_GRAPH_NONE,
};

struct recording_option {
	const char *key; /* also its long option */
	const char *alias; /* or NULL */
	char letter; /* or 0 */
	const char
		*argument; /* its name in the help; NULL for a switch, whose value is yes or no */
	const char *implied; /* the value if the argument may be left out */
	bool repeats; /* adds to earlier values */
	const char *help;
	int (*parse)(struct recording_options *options, const char *value, struct error *err);
};

/* Ends with an entry whose key is NULL. */
extern const struct recording_option recording_option_table[];

struct recording_setting {
	const struct recording_option *option;
	char *value;
};

struct recording_options {
	/*
	 * As given, in order. Events, filters and cgroups are read from here when they are opened.
	 */
	struct recording_setting *settings;
	size_t n_settings, settings_capacity;

	uint64_t frequency_hz, period; /* 0 when not given */
	bool all_cpus;
	struct cpu_list cpus; /* empty for all */
	int *pids;
	size_t n_pids, pids_capacity;
	size_t n_cgroups;
	char unit[256];
	enum call_graph call_graph;
	uint32_t stack_bytes;
	uint64_t ring_bytes; /* 0 to size the rings by the rate */
	int compression_level;
	bool rotates; /* either limit was given */
	uint64_t rotate_ns, rotate_bytes;
	uint64_t duration_ns; /* 0 for no end */
	uint64_t interval_ns; /* between readings of the counters */
	enum disk_io_kind io;
	bool overwrite;
	bool off_cpu;
	uint64_t off_cpu_threshold_ns, off_cpu_rate_hz;
	struct pressure_trigger triggers[PRESSURE_MAX_TRIGGERS]; /* for the daemon to watch */
	size_t n_triggers;
	bool keep_binaries;
};

/* Sets the defaults. */
void recording_options_init(struct recording_options *options);
void recording_options_done(struct recording_options *options);

/* By key or alias, or NULL. */
const struct recording_option *recording_option_find(const char *key);
int recording_options_set(struct recording_options *options, const struct recording_option *option,
			  const char *value, struct error *err);
/* Refuses options that contradict each other. */
int recording_options_check(const struct recording_options *options, struct error *err);

/* [{"key": ..., "value": ...}, ...]. The caller owns the result. */
struct json_object *recording_options_to_json(const struct recording_options *options);
/* Sets each of them, then checks the whole. */
int recording_options_from_json(struct recording_options *options, struct json_object *settings,
				struct error *err);

const char *call_graph_name(enum call_graph call_graph);
