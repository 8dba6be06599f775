/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/ring_merge.h"

#include <stdlib.h>

#include "base/macros.h"
#include "capture/records.h"

/* One ring's progress through a sweep. */
struct reader {
	struct ring *ring;
	uint64_t position;
	uint64_t time_ns; /* of the record at position */
	uint64_t due; /* the head when the sweep began */
	uint64_t end; /* the head a moment later */
	uint64_t released;
};

struct ring_merge {
	size_t n_readers;
	struct reader **heap; /* the earliest first */
	size_t heap_size;
	size_t skipped_bytes;
	uint64_t scratch[RECORD_MAX_BYTES / 8];
	struct reader readers[];
};

struct ring_merge *ring_merge_new(struct ring *rings, size_t n_rings)
{
	struct ring_merge *merge = calloc(
		1, sizeof(*merge) + n_rings * (sizeof(struct reader) + sizeof(struct reader *)));

	if (!merge)
		return NULL;
	merge->n_readers = n_rings;
	merge->heap = (struct reader **)(merge->readers + n_rings);
	for (size_t i = 0; i < n_rings; i++)
		merge->readers[i].ring = &rings[i];
	return merge;
}

void ring_merge_free(struct ring_merge *merge)
{
	free(merge);
}

/* Finds the time of the reader's next record. False if it has none. */
static inline bool peek(struct ring_merge *merge, struct reader *reader)
{
	uint64_t left = reader->end - reader->position;
	const struct perf_event_header *header;
	size_t min_size, time_offset;

	if (left == 0)
		return false;
	header = ring_at(reader->ring, reader->position);
	if (likely(header->type == PERF_RECORD_SAMPLE)) {
		min_size = sizeof(struct sample_head);
		time_offset = offsetof(struct sample_head, time_ns);
	} else {
		min_size = sizeof(*header) + sizeof(struct record_trailer);
		time_offset = header->size - sizeof(struct record_trailer) +
			      offsetof(struct record_trailer, time_ns);
	}
	if (unlikely(header->size < min_size || header->size > left || header->size % 8)) {
		merge->skipped_bytes += left;
		reader->position = reader->end;
		return false;
	}
	reader->time_ns = *(const uint64_t *)ring_at(reader->ring, reader->position + time_offset);
	/* After a stack copy the next record is too far off for the CPU to fetch it unasked. */
	__builtin_prefetch(ring_at(reader->ring, reader->position + header->size));
	return true;
}

static inline void sift_down(struct ring_merge *merge, size_t index)
{
	struct reader **heap = merge->heap, *reader = heap[index];

	for (size_t child; (child = 2 * index + 1) < merge->heap_size; index = child) {
		if (child + 1 < merge->heap_size)
			child += heap[child + 1]->time_ns < heap[child]->time_ns;
		if (reader->time_ns <= heap[child]->time_ns)
			break;
		heap[index] = heap[child];
	}
	heap[index] = reader;
}

/*
 * The heads cannot be read at one instant, so a ring read late may hold a sample whose MMAP2 went
 * to a ring read early. Reading them twice settles it without a clock: whatever caused a record of
 * the first reading was written before it, and so lies within the second.
 *
 * Returns the number of readers with records due.
 */
static size_t begin_sweep(struct ring_merge *merge)
{
	size_t n_due = 0;

	for (size_t i = 0; i < merge->n_readers; i++)
		merge->readers[i].due = ring_head(merge->readers[i].ring);

	merge->heap_size = merge->skipped_bytes = 0;
	for (size_t i = 0; i < merge->n_readers; i++) {
		struct reader *reader = &merge->readers[i];

		reader->position = reader->released = ring_tail(reader->ring);
		reader->end = ring_head(reader->ring);
		if (peek(merge, reader)) {
			merge->heap[merge->heap_size++] = reader;
			n_due += reader->position < reader->due;
		}
	}
	for (size_t i = merge->heap_size / 2; i-- > 0;)
		sift_down(merge, i);
	return n_due;
}

static void release(struct reader *reader)
{
	ring_release(reader->ring, reader->position);
	reader->released = reader->position;
}

size_t ring_merge_sweep(struct ring_merge *merge, const struct record_sink *sink)
{
	for (size_t n_due = begin_sweep(merge); n_due > 0;) {
		struct reader *reader = merge->heap[0];
		const struct perf_event_header *record =
			ring_record(reader->ring, reader->position, merge->scratch);
		bool was_due = reader->position < reader->due;

		reader->position += record->size;
		sink->push(sink->context, record);

		/* Not after each record: the tail shares its cache line with the kernel's head. */
		if (unlikely(reader->position - reader->released > reader->ring->size / 8))
			release(reader);
		if (!peek(merge, reader))
			merge->heap[0] = merge->heap[--merge->heap_size];
		sift_down(merge, 0);
		n_due -= was_due && reader->position >= reader->due;
	}

	for (size_t i = 0; i < merge->n_readers; i++)
		if (merge->readers[i].position != merge->readers[i].released)
			release(&merge->readers[i]);
	return merge->skipped_bytes;
}
