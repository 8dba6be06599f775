/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/ring_merge.h"

#include <stdlib.h>
#include <string.h>

#include "base/warm.h"
#include "capture/records.h"

#define TIME_WORD (offsetof(struct sample_head, time_ns) / 8)
#define MAX_REPEATED_BYTES 1024
/* The kernel wrote the ring on another CPU, so each line is a miss unless it is asked for early. */
#define PREFETCH_BYTES 2048
#define STACK_PREFETCH_BYTES 2048
#define FORESEEN_COPIES 16

/* One ring's progress through a sweep. */
struct reader {
	struct ring *ring;
	uint64_t position;
	uint64_t time_ns; /* of the record at position */
	uint64_t due; /* the head when the sweep began */
	uint64_t end; /* the head a moment later */
	uint64_t released;
	uint64_t glanced, foreseen;
};

/* The readers that have a record, the earliest first. */
struct heap {
	struct reader **readers;
	size_t size;
};

struct ring_merge {
	size_t n_readers, n_sample_readers;
	struct heap samples, sideband;
	size_t skipped_bytes;
	uint64_t scratch[RECORD_MAX_BYTES / 8];
	struct reader readers[];
};

struct ring_merge *ring_merge_new(struct ring *rings, size_t n_sample_rings,
				  size_t n_sideband_rings)
{
	size_t n_rings = n_sample_rings + n_sideband_rings;
	struct ring_merge *merge = calloc(
		1, sizeof(*merge) + n_rings * (sizeof(struct reader) + sizeof(struct reader *)));

	if (!merge)
		return NULL;
	merge->n_readers = n_rings;
	merge->n_sample_readers = n_sample_rings;
	merge->samples.readers = (struct reader **)(merge->readers + n_rings);
	merge->sideband.readers = merge->samples.readers + n_sample_rings;
	for (size_t i = 0; i < n_rings; i++)
		merge->readers[i].ring = &rings[i];
	return merge;
}

void ring_merge_free(struct ring_merge *merge)
{
	free(merge);
}

/* The CPU cannot foresee the leap to the next copy, whose length is at its far end. */
static _always_inline_ void prefetch_stack_copy(struct reader *reader, size_t size)
{
	uint64_t next = reader->position + size;

	/* Each copy lies in other pages, and the CPU can look up several of those at once. */
	if (next >= reader->foreseen) {
		reader->foreseen = MIN(next + FORESEEN_COPIES * size, reader->end);
		for (uint64_t at = next; at < reader->foreseen; at += size) {
			__builtin_prefetch(ring_at(reader->ring, at));
			__builtin_prefetch(ring_at(reader->ring, at + 4 * KIB));
		}
	}
	__builtin_prefetch(ring_at(reader->ring, next + size - 16));
	warm_soon(ring_at(reader->ring, next), STACK_PREFETCH_BYTES);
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
	if (unlikely(header->size > STACK_PREFETCH_BYTES) && left >= 2 * (uint64_t)header->size)
		prefetch_stack_copy(reader, header->size);
	return true;
}

static void sift_down(struct heap *heap, size_t index)
{
	struct reader **readers = heap->readers, *reader = readers[index];

	for (size_t child; (child = 2 * index + 1) < heap->size; index = child) {
		if (child + 1 < heap->size)
			child += readers[child + 1]->time_ns < readers[child]->time_ns;
		if (reader->time_ns <= readers[child]->time_ns)
			break;
		readers[index] = readers[child];
	}
	readers[index] = reader;
}

static void heapify(struct heap *heap)
{
	for (size_t i = heap->size / 2; i-- > 0;)
		sift_down(heap, i);
}

static uint64_t earliest_ns(const struct heap *heap)
{
	return heap->size ? heap->readers[0]->time_ns : UINT64_MAX;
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

	merge->samples.size = merge->sideband.size = merge->skipped_bytes = 0;
	for (size_t i = 0; i < merge->n_readers; i++) {
		struct heap *heap =
			i < merge->n_sample_readers ? &merge->samples : &merge->sideband;
		struct reader *reader = &merge->readers[i];

		reader->position = reader->released = ring_tail(reader->ring);
		reader->end = ring_head(reader->ring);
		if (peek(merge, reader)) {
			heap->readers[heap->size++] = reader;
			n_due += reader->position < reader->due;
		}
	}
	heapify(&merge->samples);
	heapify(&merge->sideband);
	return n_due;
}

static inline bool differs_only_in_time(const uint64_t *a, const uint64_t *b, size_t n_words)
{
	return memcmp(a, b, 8 * TIME_WORD) == 0 &&
	       memcmp(a + TIME_WORD + 1, b + TIME_WORD + 1, 8 * (n_words - TIME_WORD - 1)) == 0;
}

/* Of the sample just pushed, up to the time and the ring's end. */
static inline size_t count_repeats(const struct reader *reader,
				   const struct perf_event_header *sample, uint64_t before_ns)
{
	size_t to_ring_end = reader->ring->size - (reader->position & (reader->ring->size - 1));
	const uint64_t *next = ring_at(reader->ring, reader->position);
	const uint64_t *end = next + MIN(reader->end - reader->position, to_ring_end) / 8;
	size_t n_words = sample->size / 8, count = 0;

	for (; (size_t)(end - next) >= n_words; next += n_words, count++) {
		if (!differs_only_in_time(next, (const uint64_t *)sample, n_words) ||
		    next[TIME_WORD] >= before_ns)
			break;
		__builtin_prefetch(next + PREFETCH_BYTES / 8);
		__builtin_prefetch(next + PREFETCH_BYTES / 8 + 8);
	}
	return count;
}

/* Pushes one record, and those that follow it before the time. False if the reader has no more. */
static bool push_run(struct ring_merge *merge, struct reader *reader, uint64_t before_ns,
		     const struct record_sink *sink)
{
	do {
		const struct perf_event_header *record =
			ring_record(reader->ring, reader->position, merge->scratch);
		size_t count;

		reader->position += record->size;
		sink->push(sink->context, record);
		if (sink->push_repeats && record->type == PERF_RECORD_SAMPLE &&
		    record->size <= MAX_REPEATED_BYTES &&
		    (count = count_repeats(reader, record, before_ns))) {
			sink->push_repeats(sink->context, ring_at(reader->ring, reader->position),
					   count);
			reader->position += count * record->size;
		}
		if (!peek(merge, reader))
			return false;
	} while (reader->time_ns < before_ns);
	return true;
}

static void release(struct reader *reader)
{
	ring_release(reader->ring, reader->position);
	reader->released = reader->position;
}

size_t ring_merge_sweep(struct ring_merge *merge, const struct record_sink *sink)
{
	for (size_t n_due = begin_sweep(merge); n_due > 0;) {
		uint64_t sideband_ns = earliest_ns(&merge->sideband);
		bool sample_first =
			!merge->sideband.size || earliest_ns(&merge->samples) < sideband_ns;
		struct heap *heap = sample_first ? &merge->samples : &merge->sideband;
		struct reader *reader = heap->readers[0];
		uint64_t before_ns =
			sample_first ? MIN(sideband_ns, reader->time_ns + RING_MERGE_RUN_NS) : 0;
		bool was_due = reader->position < reader->due;

		if (!push_run(merge, reader, before_ns, sink))
			heap->readers[0] = heap->readers[--heap->size];
		sift_down(heap, 0);
		n_due -= was_due && reader->position >= reader->due;
		/* Not after each run: the tail shares its cache line with the kernel's head. */
		if (reader->position - reader->released > reader->ring->size / 8)
			release(reader);
	}

	for (size_t i = 0; i < merge->n_readers; i++)
		if (merge->readers[i].position != merge->readers[i].released)
			release(&merge->readers[i]);
	return merge->skipped_bytes;
}

static uint64_t first_unseen(const struct reader *reader)
{
	return MAX(reader->glanced, ring_tail(reader->ring));
}

double ring_merge_sideband_inflow(const struct ring_merge *merge)
{
	double most = 0;

	for (size_t i = merge->n_sample_readers; i < merge->n_readers; i++) {
		const struct reader *reader = &merge->readers[i];
		uint64_t unseen = ring_head(reader->ring) - first_unseen(reader);

		most = MAX(most, (double)unseen / (double)reader->ring->size);
	}
	return most;
}

enum glance ring_merge_glance(struct ring_merge *merge,
			      bool (*can_wait)(void *context,
					       const struct perf_event_header *record),
			      void *context)
{
	enum glance glance = GLANCE_NOTHING_NEW;

	merge->skipped_bytes = 0;
	for (size_t i = merge->n_sample_readers; i < merge->n_readers; i++) {
		struct reader *reader = &merge->readers[i];

		reader->position = first_unseen(reader);
		reader->glanced = reader->end = ring_head(reader->ring);
		if (reader->end - ring_tail(reader->ring) > reader->ring->size / 4)
			return GLANCE_URGENT;
		for (; peek(merge, reader); glance = GLANCE_ROUTINE) {
			const struct perf_event_header *record =
				ring_record(reader->ring, reader->position, merge->scratch);

			if (!can_wait(context, record))
				return GLANCE_URGENT;
			reader->position += record->size;
		}
	}
	return merge->skipped_bytes ? GLANCE_URGENT : glance;
}
