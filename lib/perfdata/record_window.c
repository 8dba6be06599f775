/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/record_window.h"

#include <errno.h>
#include <string.h>

int record_window_next(struct record_window *window, const struct perf_event_header **ret)
{
	const void *record = window->bytes + window->start;
	struct perf_event_header header;

	if (record_window_waiting(window) < sizeof(header))
		return 0;
	memcpy(&header, record, sizeof(header));
	if (header.size < sizeof(header))
		return -EBADMSG;
	if (record_window_waiting(window) < header.size)
		return 0;

	/* Compressed records are not padded, which shifts all that follows them. */
	if (window->start % sizeof(uint64_t) != 0)
		record = memcpy(window->realigned, record, header.size);
	window->start += header.size;
	*ret = record;
	return 1;
}

size_t record_window_make_room(struct record_window *window)
{
	window->end = record_window_waiting(window);
	memmove(window->bytes, window->bytes + window->start, window->end);
	window->start = 0;
	return sizeof(window->bytes) - window->end;
}
