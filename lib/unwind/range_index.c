/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/range_index.h"

#include <errno.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/macros.h"

enum {
	RANGES_PER_BLOCK = 4,
	RADIX_BITS = 11,
	RADIX = 1 << RADIX_BITS
};

int range_index_add(struct range_index *index, struct range range)
{
	int r = array_reserve(index->ranges, index->capacity, index->count + 1);

	if (r == 0)
		index->ranges[index->count++] = range;
	return r;
}

static void sort_by_digit(const struct range *from, struct range *to, size_t count, unsigned shift)
{
	uint32_t next[RADIX + 1] = {};

	for (size_t i = 0; i < count; i++)
		next[(from[i].start >> shift) % RADIX + 1]++;
	for (size_t digit = 1; digit < RADIX; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[next[(from[i].start >> shift) % RADIX]++] = from[i];
}

/* A radix sort, since qsort() would take longer than all the rest of loading a large program. */
static int sort_and_trim(struct range_index *index)
{
	struct range *sorted = reallocarray(NULL, index->count, sizeof(*sorted));
	if (!sorted)
		return -ENOMEM;

	sort_by_digit(index->ranges, sorted, index->count, 0);
	sort_by_digit(sorted, index->ranges, index->count, RADIX_BITS);
	sort_by_digit(index->ranges, sorted, index->count, 2 * RADIX_BITS);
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
		index->blocks[block] = before;
	}
	return 0;
}

const struct range *range_index_find(const struct range_index *index, uint32_t address)
{
	if (!index->block_count)
		return NULL;

	size_t block = MIN((uint64_t)address >> index->block_shift, index->block_count - 1);
	size_t low = index->blocks[block], high = index->blocks[block + 1];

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
