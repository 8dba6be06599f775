/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store_status.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/quantity.h"
#include "table.h"

static struct formatted size_of(struct json_object *store, const char *key)
{
	return format_size(json_get_u64(store, key));
}

static struct formatted limit_of(struct json_object *store, const char *key,
				 struct formatted (*format)(uint64_t))
{
	return json_get(store, key, json_type_int) ? format(json_get_u64(store, key)) :
						     (struct formatted){ "off" };
}

static void add_contents(struct table *table, struct json_object *store)
{
	if (!json_get_u64(store, "measured_ns")) {
		table_add_row(table, "size", "being measured");
		return;
	}
	table_add_row(table, "as of", "%s",
		      format_local_time(json_get_u64(store, "measured_ns")).text);
	table_add_row(table, "size", "%s (segments: %" PRIu64 ", symbols: %s); %s free on the disk",
		      size_of(store, "bytes").text, json_get_u64(store, "segments"),
		      size_of(store, "symbol_bytes").text, size_of(store, "free_bytes").text);
	if (json_get_u64(store, "segments"))
		table_add_row(table, "span", "%s to %s",
			      format_local_time(json_get_u64(store, "start_ns")).text,
			      format_local_time(json_get_u64(store, "end_ns")).text);
	if (json_get_u64(store, "pinned_segments"))
		table_add_row(table, "pinned", "%s in %" PRIu64 " segments",
			      size_of(store, "pinned_bytes").text,
			      json_get_u64(store, "pinned_segments"));
}

static void add_retention(struct table *table, struct json_object *store)
{
	uint64_t for_age = json_get_u64(store, "removed_for_age");
	uint64_t for_size = json_get_u64(store, "removed_for_size");
	uint64_t for_disk = json_get_u64(store, "removed_for_free_disk");

	table_add_row(table, "limits", "max-size %s, max-age %s, min-free %s, max-pinned %s",
		      limit_of(store, "max_size_bytes", format_size).text,
		      limit_of(store, "max_age_ns", format_duration).text,
		      limit_of(store, "min_free_bytes", format_size).text,
		      limit_of(store, "max_pinned_bytes", format_size).text);
	if (for_age + for_size + for_disk > 0)
		table_add_row(table, "removed",
			      "%" PRIu64 " segments for max-age, %" PRIu64 " for max-size, %" PRIu64
			      " for min-free",
			      for_age, for_size, for_disk);
	if (json_get_text(store, "error"))
		table_add_row(table, "error", "%s", json_get_text(store, "error"));
}

int store_status_print(struct json_object *store, const char *path)
{
	_cleanup_(table_done) struct table table = { .align = "ll" };

	table_add_row(&table, "store", "%s", path);
	add_contents(&table, store);
	add_retention(&table, store);
	return table_print(&table, stdout);
}
