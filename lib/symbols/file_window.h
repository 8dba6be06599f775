/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* file_window.h: a range of a file, read mostly forwards through a small buffer. */
#pragma once

#include "base/cursor.h"

#define FILE_WINDOW_BYTES (16 * KIB)

struct file_window {
	int fd; /* borrowed */
	uint64_t start, size; /* the range */
	int error; /* of the first read that failed, or 0 */

	uint64_t held_offset;
	size_t held_size;
	uint8_t held[FILE_WINDOW_BYTES];
};

void file_window_init(struct file_window *window, int fd, uint64_t start, uint64_t size);

/*
 * A cursor over size bytes, at most FILE_WINDOW_BYTES, at an offset into the range. It lasts until
 * the next call. It is shorter where the range ends, and empty if the file cannot be read.
 */
struct cursor file_window_at(struct file_window *window, uint64_t offset, size_t size);
