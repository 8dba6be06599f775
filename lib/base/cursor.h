/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * cursor.h: bounds-checked reading of untrusted bytes, in host byte order, at any alignment.
 *
 * A read past the end yields zero or NULL and sets overrun, which stays set: read a whole
 * structure, then check once. The cursor borrows its bytes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

struct cursor {
	const uint8_t *next;
	const uint8_t *end;
	bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .next = bytes, .end = (const uint8_t *)bytes + size };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->end - c->next;
}

/* Steps over count items of item_size bytes and returns the first. */
static inline const void *cursor_array(struct cursor *c, uint64_t count, size_t item_size)
{
	const uint8_t *start = c->next;
	uint64_t size;

	if (unlikely(__builtin_mul_overflow(count, item_size, &size) || size > cursor_left(c))) {
		c->next = c->end;
		c->overrun = true;
		return NULL;
	}
	c->next += size;
	return start;
}

static inline const void *cursor_bytes(struct cursor *c, uint64_t size)
{
	return cursor_array(c, size, 1);
}

static inline void cursor_copy(struct cursor *c, void *ret, size_t size)
{
	if (likely(size <= cursor_left(c)))
		memcpy(ret, c->next, size);
	else
		memset(ret, 0, size);
	cursor_bytes(c, size);
}

#define DEFINE_CURSOR_READ(bits)                                      \
	static inline uint##bits##_t cursor_u##bits(struct cursor *c) \
	{                                                             \
		uint##bits##_t value;                                 \
		cursor_copy(c, &value, sizeof(value));                \
		return value;                                         \
	}

DEFINE_CURSOR_READ(8)
DEFINE_CURSOR_READ(16)
DEFINE_CURSOR_READ(32)
DEFINE_CURSOR_READ(64)

/* A NUL-terminated string, or NULL if the terminator is missing. */
static inline const char *cursor_string(struct cursor *c)
{
	size_t left = cursor_left(c);

	return cursor_bytes(c, (left ? strnlen((const char *)c->next, left) : 0) + 1);
}
