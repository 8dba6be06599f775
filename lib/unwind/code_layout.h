/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * code_layout.h: where a file's code lies.
 *
 * A position is a link-time address less the lowest address of any code, and so fits 32 bits.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CODE_SEGMENTS_MAX 8

struct code_segment {
	uint64_t file_offset;
	uint32_t start, end; /* positions */
};

struct code_layout {
	uint64_t base; /* the address of position 0 */
	struct code_segment segments[CODE_SEGMENTS_MAX]; /* in order, and apart */
	size_t count;
};

/* False unless these addresses are all code. */
static inline bool code_layout_place(const struct code_layout *layout, uint64_t address,
				     uint64_t size, uint32_t *ret_position)
{
	uint64_t position = address - layout->base;

	for (size_t i = 0; i < layout->count; i++) {
		const struct code_segment *segment = &layout->segments[i];

		if (position >= segment->start && position < segment->end &&
		    size <= segment->end - position) {
			*ret_position = position;
			return true;
		}
	}
	return false;
}

static inline bool code_layout_locate(const struct code_layout *layout, uint64_t file_offset,
				      uint32_t *ret_position)
{
	for (size_t i = 0; i < layout->count; i++) {
		const struct code_segment *segment = &layout->segments[i];

		if (file_offset - segment->file_offset < segment->end - segment->start) {
			*ret_position = segment->start + (file_offset - segment->file_offset);
			return true;
		}
	}
	return false;
}
