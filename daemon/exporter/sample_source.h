/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sample_source.h: the samples of one segment, a batch at a time. Not thread-safe. */
#pragma once

#include "batch.h"
#include "destination.h"

/* Zero-initialise it. It must not move. */
struct sample_source {
	struct selection selection;
	struct scan *scan;
	struct sample_picker *picker;
	struct time_range time; /* of the segment */
	struct decoded_record record;
	struct sample sample; /* the next one */
	uint64_t n_records; /* of every kind, up to and with that sample */
	bool at_start, at_end;
};

/*
 * Starts after that many records. Their order is the file's, so a position means the same whatever
 * the event, names and limits are. The event may be "all". Borrows the parcel and the frames.
 * Errors are as for a type's deliver(). Call sample_source_done() on failure too.
 */
int sample_source_init(struct sample_source *source, const struct parcel *parcel, const char *event,
		       uint64_t position, struct frame_table *frames, struct error *err);
void sample_source_done(struct sample_source *source);

/* That of the next sample. */
static inline uint64_t sample_source_position(const struct sample_source *source)
{
	return source->n_records - 1;
}

/* Fills an empty batch, as batch_add() does. */
int sample_source_fill(struct sample_source *source, struct batch *batch, uint64_t max_bytes,
		       uint64_t series_bytes, struct error *err);
/* At the end: -EBADMSG if that came early. */
int sample_source_check(const struct sample_source *source, struct error *err);
