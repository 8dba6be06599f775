/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * jit_map.h: the /tmp/perf-PID.map that names JIT code in perf's files. perfkeep's own files keep
 * those names in the archive instead.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "symbols/perf_map.h"

#define JIT_MAP_PATH_FORMAT "/tmp/perf-%d.map"

struct jit_map;

/* NULL unless the path is of that form, and the file is the caller's or root's. */
struct jit_map *jit_map_new(const char *path);
void jit_map_free(struct jit_map *map);

/* False also where the map has several functions at the address: it does not say when each held. */
bool jit_map_find(struct jit_map *map, uint64_t address, char ret[static PERF_MAP_NAME_MAX]);
