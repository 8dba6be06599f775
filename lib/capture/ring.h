/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* ring.h: one ring of records: the kernel's, or one in our own memory that reads the same way. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero-initialise it. Positions only grow; position & (size - 1) is the offset in data. */
struct ring {
	struct perf_event_mmap_page *control;
	uint8_t *data;
	size_t size; /* a power of two, and at least a page */
};

/* The kernel overwrites the oldest records of a ring that is mapped read-only. */
int ring_map(struct ring *ring, int perf_fd, size_t size, bool overwrite);
int ring_allocate(struct ring *ring, size_t size);
void ring_done(struct ring *ring);

/* Writes to an allocated ring as the kernel would. False if there is no room. */
bool ring_append(struct ring *ring, const struct perf_event_header *record);
/* Allocates *ret and fills it with a paused overwrite ring's records, the oldest first. */
int ring_copy_backward(const struct ring *ring, struct ring *ret);

/* Pairs with the kernel's barrier between writing a record and moving the head. */
static inline uint64_t ring_head(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static inline uint64_t ring_tail(const struct ring *ring)
{
	return ring->control->data_tail;
}

/* Gives the space before position back to the writer, once our reads of it are complete. */
static inline void ring_release(struct ring *ring, uint64_t position)
{
	__atomic_store_n(&ring->control->data_tail, position, __ATOMIC_RELEASE);
}

/* Records are multiples of 8 bytes, so no header or word straddles the end. */
static inline const void *ring_at(const struct ring *ring, uint64_t position)
{
	return ring->data + (position & (ring->size - 1));
}

const void *ring_join(const struct ring *ring, uint64_t position, size_t size, void *scratch);

/* The record in place or, if it straddles the end, joined in RECORD_MAX_BYTES of scratch. */
static inline const struct perf_event_header *ring_record(const struct ring *ring,
							  uint64_t position, void *scratch)
{
	const struct perf_event_header *record = ring_at(ring, position);

	if ((position & (ring->size - 1)) + record->size <= ring->size)
		return record;
	return ring_join(ring, position, record->size, scratch);
}
