/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/memory_map.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

struct memory_map *memory_map_share(struct memory_map *map)
{
	if (map)
		map->n_users++;
	return map;
}

void memory_map_release(struct memory_map *map)
{
	if (!map || --map->n_users > 0)
		return;
	free(map->regions);
	free(map);
}

static int make_private(struct memory_map **map, uint64_t *last_version)
{
	struct memory_map *shared = *map, *copy;

	if (shared && shared->n_users == 1)
		return 0;
	copy = calloc(1, sizeof(*copy));
	if (!copy)
		return -ENOMEM;
	copy->n_users = 1;
	copy->version = ++*last_version;
	if (shared && shared->count > 0) {
		if (array_reserve(copy->regions, copy->capacity, shared->count) < 0) {
			free(copy);
			return -ENOMEM;
		}
		copy->count = shared->count;
		memcpy(copy->regions, shared->regions, copy->count * sizeof(*copy->regions));
	}
	memory_map_release(shared);
	*map = copy;
	return 0;
}

static size_t first_ending_after(const struct memory_map *map, uint64_t address)
{
	return array_count_up_to(map->regions, map->count, end, address);
}

static int overlay(struct memory_map *map, const struct mapped_code *code, uint64_t *last_version)
{
	size_t first = first_ending_after(map, code->start), past = first, n_pieces = 0;
	struct mapped_code pieces[3];

	if (array_reserve(map->regions, map->capacity, map->count + 2) < 0)
		return -ENOMEM;
	while (past < map->count && map->regions[past].start < code->end)
		past++;

	if (past > first && map->regions[first].start < code->start) {
		pieces[n_pieces] = map->regions[first];
		pieces[n_pieces++].end = code->start;
	}
	if (code->binary)
		pieces[n_pieces++] = *code;
	if (past > first && map->regions[past - 1].end > code->end) {
		struct mapped_code *rest = &pieces[n_pieces++];

		*rest = map->regions[past - 1];
		rest->file_offset += code->end - rest->start;
		rest->start = code->end;
	}

	memmove(map->regions + first + n_pieces, map->regions + past,
		(map->count - past) * sizeof(*pieces));
	memcpy(map->regions + first, pieces, n_pieces * sizeof(*pieces));
	map->count += n_pieces - (past - first);
	if (past > first)
		map->version = ++*last_version;
	return 0;
}

int memory_map_add(struct memory_map **map, const struct mapped_code *code, uint64_t *last_version)
{
	if (code->end <= code->start)
		return 0;
	if (*map && (*map)->count >= MEMORY_MAP_MAX_REGIONS)
		return -E2BIG;
	return make_private(map, last_version) ?: overlay(*map, code, last_version);
}

const struct mapped_code *memory_map_find(const struct memory_map *map, uint64_t address)
{
	size_t i = map ? first_ending_after(map, address) : 0;

	return map && i < map->count && map->regions[i].start <= address ? &map->regions[i] : NULL;
}
