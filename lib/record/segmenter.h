/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * segmenter.h: divides a recording's records into segments and batches, and accounts for what the
 * disk cannot take. It never waits for the disk. Not thread-safe. Times are perf_clock.h's.
 */
#pragma once

#include "perfdata/segment_info.h"
#include "record/tally.h"
#include "store/segment_writer.h"

/* The pointers are borrowed. */
struct segmenter_config {
	struct segment_writer *writer;
	struct tally *tally;
	const struct stored_event *events;
	size_t n_events;
	int compression_level;
	bool single_file; /* no rotation, and no fresh start after a failure */
	/* On segmenter_wants_rotation(), after adding what a segment ends with. */
	bool owner_rotates;
	uint64_t rotate_ns, rotate_bytes;
};

enum segmenter_state {
	SEGMENTER_CLOSED,
	SEGMENTER_OPEN,
	SEGMENTER_CONGESTED, /* open, but the disk is too far behind to take samples */
	SEGMENTER_FAILED, /* closed until the next tick tries again */
};

/* How much of the open segment has gone to the writer. */
struct segment_progress {
	uint64_t end_ns; /* since the epoch */
	uint64_t samples, lost, raw_bytes;
};

struct segmenter {
	uint64_t check_at_bytes; /* info.raw_bytes at which admitting a sample needs thought */
	uint64_t time_ns; /* every record up to this time has been added */
	uint64_t newest_sample_ns;
	uint32_t serial; /* of the open segment; never 0 once there has been one */
	struct segment_info info;
	struct file_encoder encoder;

	struct segmenter_config config;
	enum segmenter_state state;
	struct feature_set features; /* the owner may add sections that all segments are to have */
	uint64_t wall_offset_ns;
	uint64_t rotate_at_ns;
	struct segment_progress committed;
	uint64_t committed_sample_ns; /* the newest at the last commit */
	uint64_t sync_at_ns;
	bool unsynced;
	uint64_t unwritten_lost;
	struct segment_info unwritten; /* only its gaps: those that no batch holds yet */
	struct segment_gap gap; /* the one going on, if it has a cause */
};

/* The segmenter must not move afterwards. Call segmenter_done() on failure too. */
int segmenter_init(struct segmenter *s, const struct segmenter_config *config);
void segmenter_done(struct segmenter *s);

void segmenter_open(struct segmenter *s);
/* Seals the open segment, if there is one. A gap with that cause begins, unless it is NULL. */
void segmenter_close(struct segmenter *s, const char *gap_cause);
void segmenter_rotate(struct segmenter *s);
bool segmenter_wants_rotation(const struct segmenter *s, uint64_t now_ns);
/* After the last close. This alone waits for the disk, to put on record what it did not take. */
void segmenter_finish(struct segmenter *s);
/* Commits or rotates, as is due, and reacts to how the disk has fared. */
void segmenter_tick(struct segmenter *s);

void segmenter_add_lost(struct segmenter *s, uint64_t count);
void segmenter_add_throttle(struct segmenter *s);
/* For a gap that is over. Its times are since the epoch. */
void segmenter_add_gap(struct segmenter *s, const struct segment_gap *gap);
bool segmenter_make_room(struct segmenter *s);

static inline bool segmenter_is_open(const struct segmenter *s)
{
	return s->state == SEGMENTER_OPEN || s->state == SEGMENTER_CONGESTED;
}

static inline void segmenter_advance(struct segmenter *s, uint64_t time_ns)
{
	s->time_ns = MAX(s->time_ns, time_ns);
}

/* What may be built at segmenter_next() in one piece, without asking to be admitted. */
static inline size_t segmenter_room_bytes(const struct segmenter *s)
{
	return MIN(s->check_at_bytes - MIN(s->info.raw_bytes, s->check_at_bytes),
		   compressor_room_bytes(&s->encoder.records));
}

/* Whether a sample and its context may be added now. It may start a new segment. */
static inline bool segmenter_admit(struct segmenter *s)
{
	return likely(s->info.raw_bytes < s->check_at_bytes) || segmenter_make_room(s);
}

/* Where to build the next record. */
static inline void *segmenter_next(const struct segmenter *s)
{
	return compressor_next(&s->encoder.records);
}

static inline void segmenter_add(struct segmenter *s, size_t size)
{
	s->info.raw_bytes += size;
	compressor_add(&s->encoder.records, size);
}

static inline void segmenter_add_samples(struct segmenter *s, size_t count, size_t size,
					 uint64_t newest_ns)
{
	s->newest_sample_ns = MAX(s->newest_sample_ns, newest_ns);
	s->info.samples += count;
	segmenter_add(s, size);
}

/* Builds and adds a record other than a sample: the body, the text if any, and a trailer. */
void segmenter_add_record(struct segmenter *s, uint32_t type, uint16_t misc, const void *body,
			  size_t body_size, const char *text);
