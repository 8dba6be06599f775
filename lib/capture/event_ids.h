/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* event_ids.h: which event a record belongs to. The kernel gives each descriptor its own id. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct event_id {
	uint64_t id;
	int event;
};

/* Zero-initialise it. */
struct event_ids {
	struct event_id *items;
	size_t count, capacity;
};

/* Ids must be added in rising order, which is the order in which the kernel gives them out. */
int event_ids_add(struct event_ids *ids, uint64_t id, int event);
void event_ids_done(struct event_ids *ids);

/* The event's index, or -1. */
static inline int event_ids_find(const struct event_ids *ids, uint64_t id)
{
	const struct event_id *first = ids->items;

	if (ids->count == 0)
		return -1;
	for (size_t count = ids->count; count > 1; count -= count / 2)
		first += first[count / 2].id <= id ? count / 2 : 0;
	return first->id == id ? first->event : -1;
}
