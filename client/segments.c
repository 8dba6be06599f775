/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/quantity.h"
#include "commands.h"
#include "perfdata/input.h"
#include "store/segment_state.h"
#include "store_walk.h"
#include "table.h"

#define HELP                                                               \
	"Usage: perfkeep segments [NAME]\n"                                \
	"List the stored segments, and the gaps before and within them.\n" \
	"\n" JSON_HELP STATE_DIR_HELP SOCKET_HELP                          \
	"\nExample:\n  perfkeep segments default | tail\n"

static void describe_info(struct json_object *out, const struct segment_info *info)
{
	struct json_object *gaps = json_set(out, "gaps", json_object_new_array());

	json_set_text(out, "state", info->sealed ? "sealed" : "open");
	json_set_u64(out, "start_ns", info->start_ns);
	if (info->sealed) {
		json_set_u64(out, "end_ns", info->end_ns);
		json_set_bool(out, "recovered", info->recovered);
		json_set_u64(out, "samples", info->samples);
		json_set_u64(out, "lost", info->lost);
	}
	for (size_t i = 0; i < info->n_gaps; i++) {
		struct json_object *gap = json_append(gaps, json_object_new_object());

		json_set_u64(gap, "start_ns", info->gaps[i].start_ns);
		json_set_u64(gap, "end_ns", info->gaps[i].end_ns);
		json_set_text(gap, "cause", info->gaps[i].cause);
	}
}

static void describe_segment(void *segments, const struct stored_segment *segment)
{
	_cleanup_close_ int fd = -1;
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	struct json_object *out;
	struct stat status = {};
	struct error err;

	fd = open(segment->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0 && errno == ENOENT) /* retention has just taken it */
		return;
	out = json_append(segments, json_object_new_object());
	json_set_text(out, "session", segment->session);
	json_set_text(out, "path", segment->path);
	json_set_text(out, "state", "damaged");
	json_set_u64(out, "start_ns", segment->name->start_ns);
	if (fd < 0 || fstat(fd, &status) < 0)
		error_errno(&err, "cannot open it");
	else
		perfdata_input_new(fd, &input, &err);
	json_set_u64(out, "end_ns", timespec_to_ns(status.st_mtim));
	json_set_u64(out, "bytes", status.st_size);
	json_set_bool(out, "pinned", segment_mode_is_pinned(status.st_mode));

	if (input && perfdata_input_summary(input)->has_info)
		describe_info(out, &perfdata_input_summary(input)->info);
	else
		json_set_text(out, "error", input ? "perfkeep did not write it" : err.message);
	json_set_text(out, "start", format_iso_time(json_get_u64(out, "start_ns")).text);
	json_set_text(out, "end", format_iso_time(json_get_u64(out, "end_ns")).text);
}

static void add_span(struct table *table, const char *session, struct json_object *span)
{
	uint64_t start_ns = json_get_u64(span, "start_ns"), end_ns = json_get_u64(span, "end_ns");

	table_add(table, "%s", session);
	table_add(table, "%s", format_local_time(start_ns).text);
	table_add(table, "%s", format_duration(end_ns - MIN(start_ns, end_ns)).text);
}

static void add_segment(struct table *table, struct json_object *segment)
{
	struct json_object *gaps = json_get(segment, "gaps", json_type_array);
	const char *session = json_get_text(segment, "session"),
		   *error = json_get_text(segment, "error");

	for (size_t i = 0; i < json_length(gaps); i++) {
		add_span(table, session, json_object_array_get_idx(gaps, i));
		for (int column = 0; column < 3; column++)
			table_add(table, "-");
		table_add(table, "gap");
		table_add(table, "%s", json_get_text(json_object_array_get_idx(gaps, i), "cause"));
	}
	add_span(table, session, segment);
	table_add(table, "%s",
		  json_object_get_string(json_get(segment, "samples", json_type_int)) ?: "-");
	table_add(table, "%s",
		  json_object_get_string(json_get(segment, "lost", json_type_int)) ?: "-");
	table_add(table, "%s", format_size(json_get_u64(segment, "bytes")).text);
	table_add(table, "%s%s", json_get_text(segment, "state"),
		  json_get_bool(segment, "pinned") ? ", pinned" : "");
	table_add(table, "%s%s%s", json_get_text(segment, "path"), error ? ": " : "", error ?: "");
}

static int print_segments(struct json_object *segments)
{
	static const char *const titles[] = { "SESSION", "START", "LENGTH", "SAMPLES",
					      "LOST",	 "SIZE",  "STATE",  "FILE" };
	_cleanup_(table_done) struct table table = { .align = "llrrrrll" };

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
		table_add(&table, "%s", titles[i]);
	for (size_t i = 0; i < json_length(segments); i++)
		add_segment(&table, json_object_array_get_idx(segments, i));
	return table_print(&table, stdout);
}

static int run_segments(int argc, char **argv)
{
	_cleanup_json_ struct json_object *segments = json_object_new_array();
	struct daemon_arguments arguments = {};
	int result = daemon_arguments_parse(&arguments, argc, argv, HELP);
	struct error err;

	if (result >= 0)
		return result;
	if (store_walk(&arguments, describe_segment, segments, &err) < 0)
		return command_fail(&err);
	return arguments.json ? command_print_json(segments) : print_segments(segments);
}

const struct command segments_command = { "segments", "list what the store holds", run_segments };
