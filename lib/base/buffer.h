/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * buffer.h: bytes that grow. Zero-initialise it.
 *
 * A failed allocation sets failed, which stays set and makes later additions do nothing: build a
 * whole structure, then check once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed;
};

/* Room for extra bytes at the end, or NULL. The caller adds what it used to size. */
void *buffer_reserve(struct buffer *buf, size_t extra);
void buffer_add(struct buffer *buf, const void *bytes, size_t size);
void buffer_add_zeros(struct buffer *buf, size_t size);
/* Adds zeros up to a multiple of step. */
void buffer_align(struct buffer *buf, size_t step);
/* Frees the bytes and leaves an empty buffer. */
void buffer_done(struct buffer *buf);

static inline void buffer_add_u32(struct buffer *buf, uint32_t value)
{
	buffer_add(buf, &value, sizeof(value));
}

static inline void buffer_add_u64(struct buffer *buf, uint64_t value)
{
	buffer_add(buf, &value, sizeof(value));
}
