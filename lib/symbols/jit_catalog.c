/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/jit_catalog.h"

#include <string.h>

#include "base/array.h"
#include "base/macros.h"

#define PLANE_SHIFT 48
#define FIRST_PLANE 1 /* the addresses as they are */
#define NAMELESS_PLANE (JIT_PLANES_SIZE >> PLANE_SHIFT) /* the last, and always empty */
#define MAX_UNKNOWN 4096

static uint64_t in_plane(uint64_t address, uint16_t plane)
{
	if (plane == FIRST_PLANE)
		return address;
	return JIT_PLANES_START + ((uint64_t)(plane - 1) << PLANE_SHIFT) +
	       address % (UINT64_C(1) << PLANE_SHIFT);
}

void jit_catalog_done(struct jit_catalog *catalog)
{
	free(catalog->entries);
	free(catalog->unknown);
	buffer_done(&catalog->names);
	*catalog = (struct jit_catalog){};
}

static size_t entries_up_to(const struct jit_catalog *catalog, uint64_t address)
{
	return array_count_up_to(catalog->entries, catalog->n_entries, address, address);
}

static struct jit_entry *find_overlap(const struct jit_catalog *catalog, uint64_t address,
				      uint32_t size)
{
	size_t n = entries_up_to(catalog, address + size - 1);
	struct jit_entry *last = n > 0 ? &catalog->entries[n - 1] : NULL;

	return last && last->address + last->size > address ? last : NULL;
}

struct jit_entry *jit_catalog_find(const struct jit_catalog *catalog, uint64_t address)
{
	return find_overlap(catalog, address, 1);
}

static bool insert(struct jit_catalog *catalog, struct jit_entry entry, size_t limit)
{
	size_t at = entries_up_to(catalog, entry.address);

	if (catalog->n_entries >= limit ||
	    array_reserve(catalog->entries, catalog->entries_capacity, catalog->n_entries + 1) < 0)
		return false;
	memmove(&catalog->entries[at + 1], &catalog->entries[at],
		(catalog->n_entries++ - at) * sizeof(entry));
	catalog->entries[at] = entry;
	catalog->changed = true;
	return true;
}

/* Whether the function has the whole of its range in the plane, now if not before. */
static bool occupy(struct jit_catalog *catalog, const struct jit_function *function, uint16_t plane,
		   size_t limit)
{
	uint64_t address = in_plane(function->start, plane);
	struct jit_entry *there = find_overlap(catalog, address, function->size);

	if (!there)
		return insert(catalog, (struct jit_entry){ address, function->size, 0, *function },
			      limit);
	if (there->size != function->size || !jit_function_equal(&there->function, function))
		return false;
	if (!there->name && there->function.name_offset < function->name_offset) {
		there->function = *function; /* the map was written afresh */
		catalog->changed = true;
	}
	return true;
}

static void note_unknown(struct jit_catalog *catalog, uint64_t address, uint64_t time_ns)
{
	size_t count = catalog->n_unknown;
	size_t at = array_count_up_to(catalog->unknown, count, address, address);

	if (at > 0 && catalog->unknown[at - 1].address == address) {
		catalog->unknown[at - 1].last_ns = time_ns;
		return;
	}
	if (count >= MAX_UNKNOWN ||
	    array_reserve(catalog->unknown, catalog->unknown_capacity, count + 1) < 0) {
		catalog->too_many_unknown = true;
		return;
	}
	memmove(&catalog->unknown[at + 1], &catalog->unknown[at],
		(count - at) * sizeof(struct jit_point));
	catalog->unknown[at] = (struct jit_point){ address, time_ns, time_ns };
	catalog->n_unknown++;
}

static bool find_plane(struct jit_catalog *catalog, struct jit_line *line, size_t limit)
{
	if (line->plane && occupy(catalog, &line->function, line->plane, limit))
		return true;
	for (uint16_t plane = FIRST_PLANE; plane < NAMELESS_PLANE && catalog->n_entries < limit;
	     plane++) {
		if (occupy(catalog, &line->function, plane, limit)) {
			line->plane = plane;
			return true;
		}
	}
	return false;
}

uint64_t jit_catalog_place(struct jit_catalog *catalog, struct jit_index *index, uint64_t address,
			   uint64_t time_ns, size_t limit, uint64_t *unnamed)
{
	struct jit_line *line = NULL;
	enum jit_lookup result = jit_index_find(index, address, time_ns, time_ns, &line);

	if (result == JIT_FOUND && find_plane(catalog, line, limit))
		return in_plane(line->function.start, line->plane) + address - line->function.start;
	if (result == JIT_UNKNOWN && !jit_catalog_find(catalog, address)) {
		note_unknown(catalog, address, time_ns);
		return address;
	}
	++*unnamed;
	return in_plane(address, NAMELESS_PLANE);
}

/* The address is in the file already, so the function gets what is free around it. */
static bool squeeze_in(struct jit_catalog *catalog, const struct jit_function *function,
		       uint64_t address, size_t limit)
{
	size_t at = entries_up_to(catalog, address);
	uint64_t start = function->start, end = start + function->size;

	if (at > 0)
		start = MAX(start,
			    catalog->entries[at - 1].address + catalog->entries[at - 1].size);
	if (at < catalog->n_entries)
		end = MIN(end, catalog->entries[at].address);
	return start > address ||
	       insert(catalog, (struct jit_entry){ start, end - start, 0, *function }, limit);
}

/* Not knowing which lines were sampled, it takes all that are beyond doubt. */
static void take_all(struct jit_catalog *catalog, struct jit_index *index,
		     const struct jit_lines *lines, size_t limit)
{
	struct jit_line *sole;

	for (size_t i = 0; i < lines->count; i++)
		if (jit_index_find(index, lines->items[i].function.start, 0, UINT64_MAX, &sole) ==
		    JIT_FOUND)
			occupy(catalog, &sole->function, FIRST_PLANE, limit);
}

void jit_catalog_resolve(struct jit_catalog *catalog, struct jit_index *index, size_t limit,
			 uint64_t *unnamed)
{
	size_t kept = 0;
	struct jit_line *line;

	/* An address that had two names is fenced off first, so that neither can spread over it. */
	for (size_t i = 0; i < catalog->n_unknown; i++) {
		struct jit_point point = catalog->unknown[i];

		if (jit_index_find(index, point.address, point.first_ns, point.last_ns, &line) ==
		    JIT_AMBIGUOUS) {
			insert(catalog, (struct jit_entry){ point.address, .size = 1 }, SIZE_MAX);
			++*unnamed;
		}
	}
	for (size_t i = 0; i < catalog->n_unknown; i++) {
		struct jit_point point = catalog->unknown[i];
		enum jit_lookup result =
			jit_index_find(index, point.address, point.first_ns, point.last_ns, &line);

		if (result == JIT_FOUND)
			*unnamed += !squeeze_in(catalog, &line->function, point.address, limit);
		else if (result == JIT_UNKNOWN)
			catalog->unknown[kept++] = point;
	}
	catalog->n_unknown = kept;
	catalog->changed |= catalog->too_many_unknown;
}

void jit_catalog_complete(struct jit_catalog *catalog, struct jit_index *index, size_t limit)
{
	if (catalog->too_many_unknown) {
		take_all(catalog, index, &index->settled, limit);
		take_all(catalog, index, &index->recent, limit);
	}
}
