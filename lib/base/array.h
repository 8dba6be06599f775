/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* array.h: arrays that grow, and finding a place in a sorted one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int array_grow(void *items_ptr, size_t *capacity, size_t needed, size_t item_size);

/* Makes room for needed items, doubling as it goes. Returns 0, or -ENOMEM with nothing changed. */
#define array_reserve(items, capacity, needed) \
	((items) && (needed) <= (capacity) ?   \
		 0 :                           \
		 array_grow(&(items), &(capacity), needed, sizeof(*(items))))

static inline size_t array_search(const void *items, size_t count, size_t item_size,
				  size_t key_offset, uint64_t key)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const char *item = (const char *)items + middle * item_size;

		if (*(const uint64_t *)(item + key_offset) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Of items sorted by a uint64_t member, how many have it at or below key. */
#define array_count_up_to(items, count, member, key) \
	array_search(items, count, sizeof(*(items)), offsetof(__typeof__(*(items)), member), key)
