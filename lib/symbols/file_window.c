/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/file_window.h"

#include "base/file.h"

void file_window_init(struct file_window *window, int fd, uint64_t start, uint64_t size)
{
	window->fd = fd;
	window->start = start;
	window->size = size;
	window->error = 0;
	window->held_offset = 0;
	window->held_size = 0;
}

struct cursor file_window_at(struct file_window *window, uint64_t offset, size_t size)
{
	if (offset >= window->size || window->error)
		return cursor_over(window->held, 0);
	size = MIN(size, window->size - offset);

	if (offset < window->held_offset ||
	    offset + size > window->held_offset + window->held_size) {
		window->held_offset = offset;
		window->held_size = MIN(FILE_WINDOW_BYTES, window->size - offset);
		window->error = file_pread_all(window->fd, window->held, window->held_size,
					       window->start + offset);
		if (window->error)
			return cursor_over(window->held, 0);
	}
	return cursor_over(window->held + (offset - window->held_offset), size);
}
