/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * word_matcher.h: finds repeats in perf records for zstd to encode.
 *
 * Records are made of aligned 8-byte words, so there is an eighth as much to search as zstd's own
 * finders assume, and the words that differ mostly differ in their low bytes alone.
 */
#pragma once

#define ZSTD_STATIC_LINKING_ONLY /* the sequence producer interface */

#include <stdint.h>
#include <zstd.h>

/* One frame. Four times as much would save 6% of the bytes, but outgrow the CPU's caches. */
#define WORD_MATCHER_WINDOW_BITS 20
#define WORD_MATCHER_TABLE_BITS 15
/* The most that a block's sequences and literals can come to. Its code tables are on top. */
#define WORD_MATCHER_BUDGET_BYTES 61440
#define SEQUENCE_MAX_BYTES 10 /* three codes and their extra bits */

#define WORD_MATCHER_MAX_SERIES 64

/* Words that equal those a period earlier, but for the first of each period. */
struct word_series {
	uint32_t first, end, period;
};

/* Set the window and zero the rest. */
struct word_matcher {
	const uint64_t *window; /* the frame's bytes from its start */
	size_t distance; /* of the last match, in words */
	size_t n_matches, n_look_ups; /* for the owner to read and reset */
	size_t block_size, n_sequences;
	/* What the owner knows of the words not matched yet, in order. It saves comparing them. */
	struct word_series series[WORD_MATCHER_MAX_SERIES];
	size_t n_series, next_series;
	ZSTD_Sequence sequences[WORD_MATCHER_BUDGET_BYTES / SEQUENCE_MAX_BYTES + 2];
	uint32_t table[1 << WORD_MATCHER_TABLE_BITS]; /* where words were last seen */
};

/* Prepares the block that starts at an offset. Returns its end: the limit, if the budget allows. */
size_t word_matcher_find(struct word_matcher *matcher, size_t from, size_t limit);
/* For ZSTD_registerSequenceProducer(), with the matcher as its state: hands over that block. */
ZSTD_sequenceProducer_F word_matcher_produce;
