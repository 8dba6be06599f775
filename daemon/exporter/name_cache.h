/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* name_cache.h: keeps the names of frames from one segment to the next. Not thread-safe. */
#pragma once

#include "batch.h"
#include "export/unsent.h"

/* Zero-initialise it. */
struct name_cache {
	struct frame_table frames;
	unsigned n_uses; /* since it was last emptied */
	uint64_t searched_ns; /* since the epoch: when it last looked for names that may change */
};

/* Readies the frames for a segment that ended then. Spoils all that came from them. -ENOMEM. */
int name_cache_prepare(struct name_cache *cache, const char *store, uint64_t end_ns);
void name_cache_done(struct name_cache *cache);

/* 0 if the recorder will write no more such names for the segment; or else when to ask again. */
uint64_t late_names_wait_ns(enum late_names late, const char *store,
			    const struct unsent_segment *segment);
