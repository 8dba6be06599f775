/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "export_status.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "export/status.h"
#include "table.h"

void export_status_add(struct json_object *status)
{
	const char *store =
		json_get_text(json_get(status, "daemon", json_type_object), "state_dir");
	_cleanup_close_ int store_fd = store ? store_open(store, NULL) : -1;
	struct json_object *export = export_status_read(store_fd);

	if (export)
		json_set(status, "export", export);
}

static void add_backlog(struct table *table, struct json_object *destination)
{
	uint64_t n_segments = json_get_u64(destination, "backlog_segments");

	if (!json_get(destination, "backlog_segments", json_type_int))
		table_add_row(table, "backlog", "unknown");
	else if (n_segments == 0)
		table_add_row(table, "backlog", "none");
	else
		table_add_row(
			table, "backlog", "%s (segments: %" PRIu64 "), %s behind",
			format_size(json_get_u64(destination, "backlog_bytes")).text, n_segments,
			format_duration(json_get_u64(destination, "backlog_seconds") * NS_PER_SEC)
				.text);
}

static void add_losses(struct table *table, struct json_object *destination)
{
	static const struct {
		const char *key, *label, *meaning;
	} rows[] = {
		{ "failed_requests", "retried", "attempts failed" },
		{ "refused_requests", "refused", "requests, for good" },
		{ "refused_samples", "refused", "samples in them" },
		{ "rejected_profiles", "refused", "profiles of requests that were taken in part" },
		{ "expired_segments", "expired", "segments left the store before they were sent" },
		{ "damaged_segments", "damaged", "segments could not be read to their end" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (json_get_u64(destination, rows[i].key))
			table_add_row(table, rows[i].label, "%" PRIu64 " %s",
				      json_get_u64(destination, rows[i].key), rows[i].meaning);
}

static int print_destination(struct json_object *destination, bool is_running)
{
	_cleanup_(table_done) struct table table = { .align = "ll" };
	uint64_t success_ns = json_get_u64(destination, "last_success_ns");
	bool is_failing = json_get_bool(destination, "failing");

	printf("\nexport %s: %s\n", json_get_text(destination, "name"),
	       !is_running ? "perfkeep-exportd is not running" :
	       is_failing  ? "failing" :
			     "running");
	table_add_row(&table, "to", "%s at %s", json_get_text(destination, "type"),
		      json_get_text(destination, "url"));
	add_backlog(&table, destination);
	table_add_row(&table, "sent", "%s (segments: %" PRIu64 ", requests: %" PRIu64 ")",
		      format_size(json_get_u64(destination, "sent_bytes")).text,
		      json_get_u64(destination, "sent_segments"),
		      json_get_u64(destination, "sent_requests"));
	table_add_row(&table, "last success", "%s",
		      success_ns ? format_local_time(success_ns).text : "none yet");
	add_losses(&table, destination);
	if (json_get_text(destination, "last_error"))
		table_add_row(&table, "last error", "%s: %s",
			      format_local_time(json_get_u64(destination, "last_error_ns")).text,
			      json_get_text(destination, "last_error"));
	if (is_failing && json_get_text(destination, "remedy"))
		table_add_row(&table, "remedy", "%s", json_get_text(destination, "remedy"));
	return table_print(&table, stdout);
}

int export_status_print(struct json_object *status)
{
	struct json_object *export = json_get(status, "export", json_type_object);
	struct json_object *destinations = json_get(export, "destinations", json_type_array);
	int result = EXIT_SUCCESS;

	for (size_t i = 0; i < json_length(destinations); i++)
		result |= print_destination(json_object_array_get_idx(destinations, i),
					    json_get_bool(export, "running"));
	return result;
}
