/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process/address_space.h"

#include <errno.h>

#include "base/array.h"
#include "process/mapped_file.h"

/* Unmapping goes unreported, so without a cap a process could grow its list for ever. */
#define MAX_MAPPINGS (1 << 18)

int address_space_add(struct address_space *space, const struct mapping *mapping)
{
	size_t first = address_space_rank(space, mapping->start), after = first, n_pieces = 0;
	struct mapping pieces[3], *all;

	if (space->count >= MAX_MAPPINGS ||
	    array_reserve(space->mappings, space->capacity, space->count + 2) < 0)
		return -ENOMEM;
	all = space->mappings;
	while (after < space->count && all[after].start < mapping->end)
		after++;

	if (first < after && all[first].start < mapping->start) {
		pieces[n_pieces] = all[first];
		pieces[n_pieces++].end = mapping->start;
	}
	pieces[n_pieces++] = *mapping;
	if (first < after && all[after - 1].end > mapping->end) {
		pieces[n_pieces] = all[after - 1];
		pieces[n_pieces].file_offset += mapping->end - all[after - 1].start;
		pieces[n_pieces++].start = mapping->end;
	}

	for (size_t i = 0; i < n_pieces; i++)
		pieces[i].file->refs++;
	for (size_t i = first; i < after; i++)
		mapped_file_put(all[i].file);
	memmove(all + first + n_pieces, all + after, (space->count - after) * sizeof(*all));
	memcpy(all + first, pieces, n_pieces * sizeof(*all));
	space->count += n_pieces - (after - first);
	return 0;
}

int address_space_copy(struct address_space *empty, const struct address_space *from)
{
	if (array_reserve(empty->mappings, empty->capacity, from->count) < 0)
		return -ENOMEM;
	for (; empty->count < from->count; empty->count++) {
		const struct mapping *mapping = &from->mappings[empty->count];

		empty->mappings[empty->count] = (struct mapping){
			.start = mapping->start,
			.end = mapping->end,
			.file_offset = mapping->file_offset,
			.file = mapping->file,
		};
		mapping->file->refs++;
	}
	return 0;
}

void address_space_done(struct address_space *space)
{
	for (size_t i = 0; i < space->count; i++)
		mapped_file_put(space->mappings[i].file);
	free(space->mappings);
	*space = (struct address_space){};
}
