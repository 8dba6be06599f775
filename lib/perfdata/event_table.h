/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* event_table.h: the events of a file being read, and the ids that tie records to them. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cursor.h"
#include "base/text.h"
#include "perfdata/format.h"

#define EVENT_TABLE_MAX_EVENTS 16384
#define EVENT_TABLE_MAX_IDS (1 << 22)

struct error;

struct recorded_event {
	size_t index; /* in its table */
	struct perf_event_attr attr; /* cut or zero-filled to our size */
	char *name; /* "type1:0x0" where the file gives none */
	uint64_t *ids;
	size_t n_ids;
};

struct event_id;

/* Zero-initialise it. */
struct event_table {
	struct recorded_event **events;
	size_t count, capacity;
	struct event_id *ids; /* of all events */
	size_t n_ids, ids_capacity;
	bool ids_sorted;
};

/* Copies the attr and the ids, given as the file holds them. */
int event_table_add(struct event_table *table, struct cursor attr, struct cursor ids,
		    struct error *err);
/* NULL if no event has the id. */
struct recorded_event *event_table_find(struct event_table *table, uint64_t id);
/* Names the events after the body of an EVENT_DESC feature. */
int event_table_describe(struct event_table *table, struct cursor description, struct error *err);
void event_table_done(struct event_table *table);

/* Takes a name of up to size bytes, which need not be terminated. */
int recorded_event_rename(struct recorded_event *event, const char *name, size_t size);

static inline bool recorded_event_is_clock(const struct recorded_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE &&
	       (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
		event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

/* Whether each of its samples stands for a wait as long as its period, and marks the end of it. */
static inline bool recorded_event_is_off_cpu(const struct recorded_event *event)
{
	return event->attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
	       text_equal(event->name, PERFDATA_OFF_CPU_EVENT);
}

/* Whether an event stands for counter readings, whose samples belong in no profile. */
static inline bool recorded_event_is_counter(const struct recorded_event *event)
{
	return !event->attr.freq && event->attr.sample_period == 0;
}
