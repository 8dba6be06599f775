/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* tape.h: the kernel's records of one command, kept in order to be played again. */
#pragma once

#include "base/buffer.h"
#include "capture/records.h"

struct child;
struct error;
struct event;

/* A record, without the part of its stack copy that the kernel leaves untouched. */
struct tape_entry {
	uint32_t head_size, tail_size;
	struct perf_event_header record; /* the head, and then the tail */
};

/* Zero-initialise it. Its threads are numbered from 0. */
struct tape {
	struct buffer entries;
	size_t n_samples;
	uint32_t *tids; /* the real ones */
	size_t n_tids, tids_capacity;
};

/* Releases the child, and samples it until it has succeeded. The event's attr is complete. */
int tape_record(struct tape *tape, const struct event *event, struct child *child,
		struct error *err);
void tape_done(struct tape *tape);

/* Rewrites a whole record, or the head of a sample, as if from other threads on another CPU. */
void tape_move_record(struct perf_event_header *record, uint32_t first_tid, uint32_t cpu,
		      uint64_t time_ns);

static inline const struct tape_entry *tape_first(const struct tape *tape)
{
	return (const void *)tape->entries.data;
}

/* NULL after the last. */
static inline const struct tape_entry *tape_next(const struct tape *tape,
						 const struct tape_entry *entry)
{
	const uint8_t *next = (const uint8_t *)&entry->record + entry->head_size + entry->tail_size;

	return next < tape->entries.data + tape->entries.size ? (const void *)next : NULL;
}
