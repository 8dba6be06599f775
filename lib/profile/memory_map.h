/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* memory_map.h: the code that a recorded process, or the kernel, has mapped. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Four times the kernel's default limit for a process. */
#define MEMORY_MAP_MAX_REGIONS 262144

struct mapped_code {
	uint64_t start, end;
	uint64_t file_offset;
	struct binary *binary;
	const char *function; /* if the whole of it is one function that the recording names */
};

/* Forked processes share one until either maps something. NULL is an empty map. */
struct memory_map {
	uint64_t version; /* while it stays, an address that was mapped keeps its meaning */
	size_t n_users;
	struct mapped_code *regions; /* sorted and disjoint */
	size_t count, capacity;
};

struct memory_map *memory_map_share(struct memory_map *map);
void memory_map_release(struct memory_map *map);

/*
 * Lays code over whatever was there; code without a binary only unmaps. New versions are drawn
 * from *last_version. -ENOMEM, or -E2BIG past MEMORY_MAP_MAX_REGIONS.
 */
int memory_map_add(struct memory_map **map, const struct mapped_code *code, uint64_t *last_version);
const struct mapped_code *memory_map_find(const struct memory_map *map, uint64_t address);
