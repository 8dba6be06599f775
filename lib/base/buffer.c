/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/buffer.h"

#include <string.h>

#include "base/array.h"
#include "base/macros.h"

void *buffer_reserve(struct buffer *buf, size_t extra)
{
	if (buf->failed || extra > SIZE_MAX / 2 - buf->size ||
	    array_reserve(buf->data, buf->capacity, MAX(buf->size + extra, 1)) < 0) {
		buf->failed = true;
		return NULL;
	}
	return buf->data + buf->size;
}

void buffer_add(struct buffer *buf, const void *bytes, size_t size)
{
	void *room = buffer_reserve(buf, size);

	if (!room || size == 0)
		return;
	memcpy(room, bytes, size);
	buf->size += size;
}

void buffer_add_zeros(struct buffer *buf, size_t size)
{
	void *room = buffer_reserve(buf, size);

	if (!room)
		return;
	memset(room, 0, size);
	buf->size += size;
}

void buffer_align(struct buffer *buf, size_t step)
{
	buffer_add_zeros(buf, ALIGN_UP(buf->size, step) - buf->size);
}

void buffer_done(struct buffer *buf)
{
	free(buf->data);
	*buf = (struct buffer){};
}
