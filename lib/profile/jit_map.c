/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/jit_map.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#define MAX_FUNCTIONS (1 << 22)

struct jit_map {
	struct perf_map file;
	struct jit_index index;
};

DEFINE_CLEANUP(struct jit_map *, jit_map_free)

struct jit_map *jit_map_new(const char *path)
{
	const struct perf_map_time time = { .now_ns = clock_now_ns(CLOCK_MONOTONIC) };
	const char *pid = text_after(path, "/tmp/perf-");
	_cleanup_(jit_map_freep) struct jit_map *map = pid ? calloc(1, sizeof(*map)) : NULL;

	if (!map)
		return NULL;
	perf_map_init(&map->file);
	map->file.tmp_fd = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	map->file.pid = (pid_t)strtol(pid, NULL, 10);
	map->file.uids[0] = map->file.uids[1] = geteuid();
	if (perf_map_reopen(&map->file) < 0 ||
	    perf_map_read(&map->file, time, MAX_FUNCTIONS, &map->index) < 0)
		return NULL;
	return take_ptr(map);
}

void jit_map_free(struct jit_map *map)
{
	if (!map)
		return;
	perf_map_done(&map->file);
	jit_index_done(&map->index);
	free(map);
}

bool jit_map_find(struct jit_map *map, uint64_t address, char ret[static PERF_MAP_NAME_MAX])
{
	struct jit_line *line;

	return jit_index_find(&map->index, address, 0, UINT64_MAX, &line) == JIT_FOUND &&
	       perf_map_read_name(&map->file, &line->function, ret);
}
