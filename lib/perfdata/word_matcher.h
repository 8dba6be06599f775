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

#define WORD_MATCHER_TABLE_BITS 16

/* Set the window and zero the rest. */
struct word_matcher {
	const uint64_t *window; /* the frame's bytes from its start */
	size_t window_words;
	size_t distance; /* of the last match, in words */
	size_t n_matches, n_look_ups; /* for the owner to read and reset */
	uint32_t table[1 << WORD_MATCHER_TABLE_BITS]; /* where words were last seen */
};

/* For ZSTD_registerSequenceProducer(), with a word_matcher as its state. */
ZSTD_sequenceProducer_F word_matcher_produce;
