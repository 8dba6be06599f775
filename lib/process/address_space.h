/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* address_space.h: one process's executable mappings, sorted and never overlapping. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

struct mapped_file;

struct mapping {
	uint64_t start, end;
	uint64_t file_offset;
	struct mapped_file *file; /* a reference */
	/* The last segment told of it, and the last told of it while its file was unknown. */
	uint32_t serial, nameless_serial;
	bool is_jit; /* segments are told of it as JIT_PATH */
	bool searched; /* for its file through this process, in vain so far */
};

/* Zero-initialise it. */
struct address_space {
	struct mapping *mappings;
	size_t count, capacity;
};

/* Replaces whatever it overlaps, and takes a reference of its own to the file. */
int address_space_add(struct address_space *space, const struct mapping *mapping);
/* For a child. No segment has been told of the copies. */
int address_space_copy(struct address_space *empty, const struct address_space *from);
/* Leaves an empty space. */
void address_space_done(struct address_space *space);

/* The number of mappings that end at or before the address. */
static inline size_t address_space_rank(const struct address_space *space, uint64_t address)
{
	return array_count_up_to(space->mappings, space->count, end, address);
}

/* Valid until the space changes, or NULL. */
static inline struct mapping *address_space_find(const struct address_space *space,
						 uint64_t address)
{
	size_t i = address_space_rank(space, address);

	return i < space->count && space->mappings[i].start <= address ? &space->mappings[i] : NULL;
}
