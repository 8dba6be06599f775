/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An administrator's event table, and then each event and metric that it defines. */
#include "base/json.h"
#include "event/catalog.h"
#include "event/counter_plan.h"
#include "event/host_load.h"
#include "event/table_files.h"
#include "fuzz.h"

#define MAX_NAMES_TRIED 8

/* Without the others, which take most of the time to read. The seeds are made from them. */
const struct builtin_table builtin_tables[] = { {} };

int LLVMFuzzerInitialize(_unused_ int *argc, _unused_ char ***argv)
{
	return close(directory_create(AT_FDCWD, TABLE_DIRECTORY, 0700));
}

static void try_each(struct event_host *host, struct json_object *listed,
		     __typeof__(counter_plan_add_events) *add)
{
	size_t count = json_length(listed);

	for (size_t i = 0; i < count; i += 1 + count / MAX_NAMES_TRIED) {
		const char *name = json_get_text(json_object_array_get_idx(listed, i), "name");
		_cleanup_(counter_plan_done) struct counter_plan plan = {};
		struct error err;

		succeeds(add(&plan, host, name, &err));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_(event_host_freep) struct event_host *host = NULL;
	_cleanup_json_ struct json_object *events = NULL, *metrics = NULL;
	const struct catalog_query query = {};
	struct error err;

	fuzz_write_file(TABLE_DIRECTORY "/input.json", bytes, size);
	assert(event_host_new(".", "model", &host, NULL) == 0);
	if (!succeeds(event_host_load(host, &err)))
		return 0;
	if (succeeds(catalog_events(host, &query, &events, &err)))
		try_each(host, events, counter_plan_add_events);
	if (succeeds(catalog_metrics(host, &query, &metrics, &err)))
		try_each(host, metrics, counter_plan_add_metrics);
	return 0;
}
