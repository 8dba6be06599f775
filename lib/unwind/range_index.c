/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/range_index.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/radix_sort.h"
#include "base/warm.h"

#define MAX_WARMED_BYTES (256 * KIB)
#define RANGES_PER_BLOCK 4

int range_index_add(struct range_index *index, struct range range)
{
	int r = array_reserve(index->ranges, index->capacity, index->count + 1);

	if (r == 0)
		index->ranges[index->count++] = range;
	return r;
}

static int sort_and_trim(struct range_index *index)
{
	struct range *sorted = reallocarray(NULL, index->count, sizeof(*sorted));
	if (!sorted)
		return -ENOMEM;

	radix_sort_into(sorted, index->ranges, index->count, sizeof(*sorted));
	free(index->ranges);
	index->ranges = sorted;
	index->capacity = index->count;
	return 0;
}

int range_index_seal(struct range_index *index)
{
	if (!index->count)
		return 0;

	int r = sort_and_trim(index);
	if (r < 0)
		return r;

	uint64_t last_start = index->ranges[index->count - 1].start;
	while (last_start >> index->block_shift > index->count / RANGES_PER_BLOCK)
		index->block_shift++;

	size_t block_count = (last_start >> index->block_shift) + 1;
	index->blocks = reallocarray(NULL, block_count + 1, sizeof(*index->blocks));
	if (!index->blocks)
		return -ENOMEM;
	index->block_count = block_count;

	for (size_t block = 0, before = 0; block <= block_count; block++) {
		while (before < index->count &&
		       index->ranges[before].start < (uint64_t)block << index->block_shift)
			before++;
		index->blocks[block] =
			(struct range_block){ before, index->ranges[MAX(before, 1) - 1].value };
	}
	return 0;
}

static const struct range_block *find_block(const struct range_index *index, uint32_t address)
{
	return &index->blocks[MIN((uint64_t)address >> index->block_shift, index->block_count - 1)];
}

uint32_t range_index_guess(const struct range_index *index, uint32_t address)
{
	return index->block_count ? find_block(index, address)->first_value : 0;
}

void range_index_warm(const struct range_index *index)
{
	if (index->block_count * sizeof(*index->blocks) <= MAX_WARMED_BYTES)
		warm_now(index->blocks, index->block_count * sizeof(*index->blocks));
}

const struct range *range_index_find(const struct range_index *index, uint32_t address)
{
	if (!index->block_count)
		return NULL;

	const struct range_block *block = find_block(index, address);
	size_t low = block[0].n_before, high = block[1].n_before;

	warm_soon(index->ranges + MAX(low, 1) - 1, 2 * CACHE_LINE_BYTES);
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (index->ranges[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < index->ranges[low - 1].end ? &index->ranges[low - 1] : NULL;
}

size_t range_index_size_bytes(const struct range_index *index)
{
	return index->capacity * sizeof(*index->ranges) +
	       index->block_count * sizeof(*index->blocks);
}

void range_index_done(struct range_index *index)
{
	free(index->ranges);
	free(index->blocks);
	*index = (struct range_index){};
}
