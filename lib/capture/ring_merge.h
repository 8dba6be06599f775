/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* ring_merge.h: pushes the records of many rings in the order of their time, without copying. */
#pragma once

#include "capture/ring.h"

struct ring_merge;

/* The record is valid during the call, and at least as long as its head or trailer. */
struct record_sink {
	void (*push)(void *context, const struct perf_event_header *record);
	void *context;
};

/* Borrows the rings. NULL when out of memory. */
struct ring_merge *ring_merge_new(struct ring *rings, size_t n_rings);
void ring_merge_free(struct ring_merge *merge);

/*
 * Pushes at least every record that was in the rings when it was called. Returns the number of
 * bytes that it had to skip because they were no records.
 */
size_t ring_merge_sweep(struct ring_merge *merge, const struct record_sink *sink);
