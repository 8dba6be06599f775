/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <inttypes.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "commands.h"
#include "control/client.h"
#include "daemon_arguments.h"
#include "export_status.h"
#include "store_status.h"
#include "table.h"

#define HELP                                                                            \
	"Usage: perfkeep status [NAME]\n"                                               \
	"Show the daemon's own cost, and what each session and destination has done.\n" \
	"\n" JSON_HELP SOCKET_HELP "\nExample:\n  perfkeep status --json default\n"

static void add_texts(struct table *table, const char *label, struct json_object *texts)
{
	for (size_t i = 0; i < json_length(texts); i++)
		table_add_row(table, i ? "" : label, "%s",
			      json_object_get_string(json_object_array_get_idx(texts, i)));
}

static void add_setup(struct table *table, struct json_object *session)
{
	uint64_t frequency = json_get_u64(session, "frequency");

	add_texts(table, "events", json_get(session, "events", json_type_array));
	table_add_row(table, "sampling", "%s%" PRIu64 "%s, call graph %s, %s of rings",
		      frequency ? "" : "one event in ",
		      frequency ?: json_get_u64(session, "period"), frequency ? " Hz" : "",
		      json_get_text(session, "call_graph"),
		      format_size(json_get_u64(session, "ring_bytes")).text);
}

static void add_count_if_any(struct table *table, struct json_object *session, const char *key,
			     const char *label, const char *meaning)
{
	if (json_get_u64(session, key))
		table_add_row(table, label, "%" PRIu64 " %s", json_get_u64(session, key), meaning);
}

static void add_samples(struct table *table, struct json_object *session)
{
	uint64_t last_ns = json_get_u64(session, "last_sample_ns");

	table_add_row(table, "samples",
		      "%" PRIu64 " stored, %" PRIu64 " lost, throttled %" PRIu64 " times",
		      json_get_u64(session, "samples"), json_get_u64(session, "lost"),
		      json_get_u64(session, "throttled"));
	add_count_if_any(table, session, "withheld", "left out", "by the kernel");
	add_count_if_any(table, session, "idle", "left out", "of idle CPUs");
	add_count_if_any(table, session, "other_units", "left out", "of other units");
	add_count_if_any(table, session, "thinned", "left out", "for the CPU budget");
	if (json_get_u64(session, "whole_stacks") + json_get_u64(session, "cut_stacks"))
		table_add_row(table, "stacks", "%.2f%% whole",
			      100 * json_get_double(session, "whole_stack_share"));
	add_count_if_any(table, session, "unnamed", "unnamed",
			 "samples have frames in files that could not be read");
	add_count_if_any(table, session, "jit_unnamed_frames", "unnamed",
			 "JIT frames were sampled as their code changed, or past a limit");
	add_count_if_any(table, session, "jit_dropped_lines", "perf maps",
			 "lines did not fit in memory");
	add_count_if_any(table, session, "jit_refused_maps", "perf maps",
			 "were refused: links, other users' files, or too many");
	add_count_if_any(table, session, "jit_failed_writes", "perf maps",
			 "writes of their names failed");
	add_count_if_any(table, session, "lost_sideband", "rescanned",
			 "process records were lost, and /proc read instead");
	table_add_row(table, "last sample", "%s",
		      last_ns ? format_local_time(last_ns).text : "none yet");
}

static void add_output(struct table *table, struct json_object *session)
{
	table_add_row(table, "written",
		      "%s through %s, compression ratio %.1f, segments sealed: %" PRIu64,
		      format_size(json_get_u64(session, "bytes")).text,
		      json_get_text(session, "io"), json_get_double(session, "compression_ratio"),
		      json_get_u64(session, "sealed_segments"));
	if (json_get_text(session, "archive_failure"))
		table_add_row(table, "symbols", "%" PRIu64 " failures, the last: %s",
			      json_get_u64(session, "archive_failures"),
			      json_get_text(session, "archive_failure"));
}

static int print_session(struct json_object *session)
{
	_cleanup_(table_done) struct table table = { .align = "ll" };

	printf("\n%s: %s\n", json_get_text(session, "name"), json_get_text(session, "state"));
	if (json_get(session, "events", json_type_array)) {
		add_setup(&table, session);
		add_samples(&table, session);
		add_output(&table, session);
	}
	add_texts(&table, "note", json_get(session, "notes", json_type_array));
	if (json_get_text(session, "error"))
		table_add_row(&table, "error", "%s", json_get_text(session, "error"));
	if (json_get_text(session, "remedy"))
		table_add_row(&table, "remedy", "%s", json_get_text(session, "remedy"));
	return table_print(&table, stdout);
}

static int print_status(struct json_object *status)
{
	struct json_object *daemon = json_get(status, "daemon", json_type_object);
	struct json_object *sessions = json_get(status, "sessions", json_type_array);
	struct json_object *problems = json_get(daemon, "problems", json_type_array);
	int result = EXIT_SUCCESS;

	printf("perfkeepd %s, pid %" PRIu64 ": up %s, CPU %.2f s (%.3f%% of a core), memory %s\n",
	       json_get_text(daemon, "version"), json_get_u64(daemon, "pid"),
	       format_duration((uint64_t)(json_get_double(daemon, "uptime_seconds") * NS_PER_SEC))
		       .text,
	       json_get_double(daemon, "cpu_seconds"), json_get_double(daemon, "cpu_percent"),
	       format_size(json_get_u64(daemon, "memory_bytes")).text);
	result |= store_status_print(json_get(status, "store", json_type_object),
				     json_get_text(daemon, "state_dir"));
	if (json_get_bool(daemon, "over_cpu_budget"))
		printf("Over the CPU budget of %g%%, with work that no lower rate can save.\n",
		       json_get_double(daemon, "cpu_budget_percent"));
	if (json_get_text(daemon, "reload_error"))
		printf("Warning: %s\n", json_get_text(daemon, "reload_error"));
	for (size_t i = 0; i < json_length(problems); i++)
		printf("Problem: %s\n",
		       json_object_get_string(json_object_array_get_idx(problems, i)));
	if (json_length(sessions) == 0)
		puts("No sessions. \"perfkeep start NAME\" starts one.");
	for (size_t i = 0; i < json_length(sessions); i++)
		result |= print_session(json_object_array_get_idx(sessions, i));
	return result | export_status_print(status);
}

static int keep_only(struct json_object *status, const char *name, struct error *err)
{
	struct json_object *sessions = json_get(status, "sessions", json_type_array);

	for (size_t i = json_length(sessions); i-- > 0;)
		if (!text_equal(json_get_text(json_object_array_get_idx(sessions, i), "name"),
				name))
			json_object_array_del_idx(sessions, i, 1);
	return json_length(sessions) ? 0 :
				       error_say(err, -ENOENT, "there is no session \"%s\"", name);
}

static int run_status(int argc, char **argv)
{
	_cleanup_json_ struct json_object *status = NULL;
	struct daemon_arguments arguments = {};
	int result = daemon_arguments_parse(&arguments, argc, argv, HELP);
	struct error err;

	if (result >= 0)
		return result;
	if (control_call(control_socket_path(arguments.socket), CONTROL_METHOD("Status"), NULL,
			 &status, &err) < 0 ||
	    (arguments.session && keep_only(status, arguments.session, &err) < 0))
		return command_fail(&err);
	if (!arguments.session)
		export_status_add(status);
	return arguments.json ? command_print_json(status) : print_status(status);
}

const struct command status_command = { "status", "show the daemon and its sessions", run_status };
