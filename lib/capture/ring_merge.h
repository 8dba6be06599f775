/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * ring_merge.h: pushes the records of many rings in order of time, without copying.
 *
 * Each sample comes after every earlier sideband record and before every later one. Among
 * themselves samples come in short runs from one ring, which are quicker to walk and compress
 * better.
 */
#pragma once

#include "capture/ring.h"

/* No record of a sample ring is pushed after one that is later by this much. */
#define RING_MERGE_RUN_NS 500000

struct ring_merge;

/* Records are valid during the call, and at least as long as their head or trailer. */
struct record_sink {
	void (*push)(void *context, const struct perf_event_header *record);
	/*
	 * Optional. Takes samples that lie end to end and differ from the one just pushed only in
	 * their time, as most of a flood does.
	 */
	void (*push_repeats)(void *context, const struct perf_event_header *first, size_t count);
	void *context;
};

/* Borrows the rings, of which those with samples come first. NULL when out of memory. */
struct ring_merge *ring_merge_new(struct ring *rings, size_t n_sample_rings,
				  size_t n_sideband_rings);
void ring_merge_free(struct ring_merge *merge);

/*
 * Pushes at least every record that was in the rings when it was called. Returns the number of
 * bytes that it had to skip because they were no records.
 */
size_t ring_merge_sweep(struct ring_merge *merge, const struct record_sink *sink);

/* The largest share of a sideband ring that neither a sweep nor a glance has seen. */
double ring_merge_sideband_inflow(const struct ring_merge *merge);

enum glance {
	GLANCE_NOTHING_NEW,
	GLANCE_ROUTINE,
	GLANCE_URGENT, /* a record cannot wait, or a ring is filling */
};

/* Shows can_wait the sideband records that are new, and leaves them for the next sweep. */
enum glance ring_merge_glance(struct ring_merge *merge,
			      bool (*can_wait)(void *context,
					       const struct perf_event_header *record),
			      void *context);

/* Once a sample of this time has been pushed, all records before the result have been. */
static inline uint64_t ring_merge_floor_ns(uint64_t time_ns)
{
	return time_ns > RING_MERGE_RUN_NS ? time_ns - RING_MERGE_RUN_NS : 0;
}
