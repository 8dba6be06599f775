/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* compressor.h: turns records into COMPRESSED records that every perf can read. Not thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* The most that one COMPRESSED record inflates to, as the file's header must declare it. */
#define COMPRESSOR_INFLATED_MAX_BYTES 131072
#define COMPRESSOR_LEVEL_NONE 0
#define COMPRESSOR_LEVEL_DEFAULT 1 /* our own match finder; higher levels are zstd's */
#define COMPRESSOR_LEVEL_MAX 22

/* Records are written straight into the window that matches are found in. */
struct compressor {
	uint8_t *next;
	uint8_t *flush_at;
	struct buffer *out;

	int level;
	uint8_t *window;
	size_t flushed; /* bytes of the window */
	struct ZSTD_CCtx_s *zstd;
	struct word_matcher *matcher;
};

/* Borrows out, and appends to it. Any later failure shows as out->failed. */
int compressor_init(struct compressor *c, int level, struct buffer *out);
void compressor_done(struct compressor *c);

/* Moves all records added so far to out. */
void compressor_flush(struct compressor *c);
/* Forgets all records, for the start of a file. */
void compressor_reset(struct compressor *c);

/*
 * Call it before adding records that each repeat the one before, but for the word at the offset.
 * It only makes them quicker to compress.
 */
void compressor_expect_repeats(struct compressor *c, size_t count, size_t size, size_t offset);

/* Room for one record of any size. */
static inline void *compressor_next(const struct compressor *c)
{
	return c->next;
}

/* What may be added before the next flush. */
static inline size_t compressor_room_bytes(const struct compressor *c)
{
	return c->flush_at - c->next;
}

/* Takes the records at compressor_next(). Their size is a multiple of 8. */
static inline void compressor_add(struct compressor *c, size_t size)
{
	c->next += size;
	if (c->next >= c->flush_at)
		compressor_flush(c);
}
