/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* range_index.h: finds the range of addresses that holds one. Zero-initialise it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct range {
	uint32_t start, end;
	uint32_t value;
};

/* A stretch of addresses, with a few ranges in it. */
struct range_block {
	uint32_t n_before; /* ranges that start before it */
	uint32_t first_value; /* of the last of those */
};

struct range_index {
	struct range *ranges; /* in order, once sealed */
	size_t count, capacity;
	struct range_block *blocks; /* they save cache misses */
	size_t block_count;
	unsigned block_shift;
};

int range_index_add(struct range_index *index, struct range range);
/* Call it after the last addition and before the first search. */
int range_index_seal(struct range_index *index);
/* NULL if there is none. Of ranges that overlap, only the last to start is seen. */
const struct range *range_index_find(const struct range_index *index, uint32_t address);
/* The value of a range shortly before the address, or 0. It costs one cache miss less. */
uint32_t range_index_guess(const struct range_index *index, uint32_t address);
/* Before many searches. */
void range_index_warm(const struct range_index *index);
size_t range_index_size_bytes(const struct range_index *index);
void range_index_done(struct range_index *index);
