/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* record_window.h: cuts a stream of bytes, arriving in any pieces, into records. */
#pragma once

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>

#define RECORD_MAX_BYTES 65536

/* Zero-initialise it. */
struct record_window {
	size_t start, end; /* of the bytes that wait */
	_Alignas(uint64_t) uint8_t bytes[4 * RECORD_MAX_BYTES];
	_Alignas(uint64_t) uint8_t realigned[RECORD_MAX_BYTES];
};

/*
 * Returns 1 and a record that is aligned to 8 bytes and lasts until the next call, 0 if more bytes
 * are needed, or -EBADMSG if the record is shorter than its own header.
 */
int record_window_next(struct record_window *window, const struct perf_event_header **ret);
/*
 * Moves what waits to the front and returns the room behind it. The caller adds what it used to
 * end.
 */
size_t record_window_make_room(struct record_window *window);

static inline size_t record_window_waiting(const struct record_window *window)
{
	return window->end - window->start;
}
