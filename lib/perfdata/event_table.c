/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/event_table.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"

struct event_id {
	uint64_t id;
	struct recorded_event *event;
};

static void recorded_event_free(struct recorded_event *event)
{
	free(event->name);
	free(event->ids);
	free(event);
}

DEFINE_CLEANUP(struct recorded_event *, recorded_event_free)

int recorded_event_rename(struct recorded_event *event, const char *name, size_t size)
{
	char *copy = strndup(name, size);

	if (!copy)
		return -ENOMEM;
	free(event->name);
	event->name = copy;
	return 0;
}

int event_table_add(struct event_table *table, struct cursor attr, struct cursor ids,
		    struct error *err)
{
	_cleanup_(recorded_event_freep) struct recorded_event *event = NULL;
	size_t n_ids = cursor_left(&ids) / sizeof(uint64_t);
	char name[48];

	if (table->count == EVENT_TABLE_MAX_EVENTS)
		return error_say(err, -EFBIG, "it has more than %d events", EVENT_TABLE_MAX_EVENTS);
	if (n_ids > EVENT_TABLE_MAX_IDS - table->n_ids)
		return error_say(err, -EFBIG, "it has more than %d event ids", EVENT_TABLE_MAX_IDS);

	event = calloc(1, sizeof(*event));
	if (!event)
		return error_oom(err);
	cursor_copy(&attr, &event->attr, MIN(cursor_left(&attr), sizeof(event->attr)));
	snprintf(name, sizeof(name), "type%u:0x%llx", event->attr.type,
		 (unsigned long long)event->attr.config);
	event->ids = calloc(n_ids + 1, sizeof(*event->ids));
	if (!event->ids || recorded_event_rename(event, name, sizeof(name)) < 0 ||
	    array_reserve(table->events, table->capacity, table->count + 1) < 0 ||
	    array_reserve(table->ids, table->ids_capacity, table->n_ids + n_ids) < 0)
		return error_oom(err);

	for (; event->n_ids < n_ids; event->n_ids++) {
		event->ids[event->n_ids] = cursor_u64(&ids);
		table->ids[table->n_ids++] = (struct event_id){ event->ids[event->n_ids], event };
	}
	table->ids_sorted = false;
	event->index = table->count;
	table->events[table->count++] = take_ptr(event);
	return 0;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(((const struct event_id *)a)->id, ((const struct event_id *)b)->id);
}

struct recorded_event *event_table_find(struct event_table *table, uint64_t id)
{
	const struct event_id key = { .id = id }, *found;

	if (table->n_ids == 0)
		return NULL;
	if (!table->ids_sorted)
		qsort(table->ids, table->n_ids, sizeof(key), compare_ids);
	table->ids_sorted = true;
	found = bsearch(&key, table->ids, table->n_ids, sizeof(key), compare_ids);
	return found ? found->event : NULL;
}

int event_table_describe(struct event_table *table, struct cursor description, struct error *err)
{
	struct cursor *c = &description;
	uint32_t count = cursor_u32(c);
	uint32_t attr_size = cursor_u32(c);

	for (size_t i = 0; i < count; i++) {
		struct recorded_event *event = NULL;
		uint32_t n_ids, name_size;
		const char *name;

		cursor_bytes(c, attr_size);
		n_ids = cursor_u32(c);
		name_size = cursor_u32(c);
		name = cursor_bytes(c, name_size);
		if (n_ids > 0) {
			event = event_table_find(table, cursor_u64(c));
			cursor_array(c, n_ids - 1, sizeof(uint64_t));
		} else if (i < table->count) {
			event = table->events[i];
		}
		if (c->overrun)
			return error_say(err, -EBADMSG, "the names of its events are damaged");
		if (event && recorded_event_rename(event, name, name_size) < 0)
			return error_oom(err);
	}
	return 0;
}

void event_table_done(struct event_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		recorded_event_free(table->events[i]);
	free(table->events);
	free(table->ids);
	*table = (struct event_table){};
}
