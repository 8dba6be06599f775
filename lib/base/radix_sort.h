/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* radix_sort.h: for the tables of large programs, where qsort() would be most of the work. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define RADIX_BITS 11
#define RADIX (1 << RADIX_BITS)

static inline uint32_t radix_digit(const char *item, unsigned shift)
{
	uint32_t key;

	memcpy(&key, item, sizeof(key));
	return (key >> shift) % RADIX;
}

static inline void radix_pass(const char *from, char *to, size_t count, size_t size, unsigned shift)
{
	uint32_t next[RADIX + 1] = {};

	for (size_t i = 0; i < count; i++)
		next[radix_digit(from + i * size, shift) + 1]++;
	for (size_t digit = 1; digit < RADIX; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++)
		memcpy(to + next[radix_digit(from + i * size, shift)]++ * size, from + i * size,
		       size);
}

/* Sorts items by the uint32_t that each begins with, stably, into as many others. Spoils items. */
static inline void radix_sort_into(void *sorted, void *items, size_t count, size_t size)
{
	radix_pass(items, sorted, count, size, 0);
	radix_pass(sorted, items, count, size, RADIX_BITS);
	radix_pass(items, sorted, count, size, 2 * RADIX_BITS);
}
