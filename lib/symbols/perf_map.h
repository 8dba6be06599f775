/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * perf_map.h: follows the /tmp/perf-PID.map of one process, whose lines are "START SIZE NAME".
 * Every call may block. Not thread-safe.
 */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "base/buffer.h"
#include "symbols/jit_index.h"

#define PERF_MAP_NAME_MAX 512

struct perf_map {
	int tmp_fd; /* the process's own /tmp, which this keeps within reach after its exit */
	pid_t pid; /* as the process knows itself */
	uid_t uids[2]; /* real and effective */
	uint64_t born_wall_ns; /* what the file held before then is another program's */

	int fd; /* -1 until there is a map */
	uint64_t offset; /* of the first line not read */
	uint64_t base; /* the bytes read before the file was last written afresh */
	struct buffer history; /* the latest bytes read, whose names thus outlast that */
	uint64_t looked_ns;
};

/* Times are on the clock that samples carry. */
struct perf_map_time {
	uint64_t now_ns;
	uint64_t unchanged_ns; /* the file is believed to have been as last read until then; or 0 */
};

void perf_map_init(struct perf_map *map);
void perf_map_done(struct perf_map *map);

/*
 * Finds the process's /tmp, user and pid. It was alive seen_ago_ns ago, and has been running its
 * program for at most exec_ago_ns. -ESRCH if it is gone, or the pid is another's by now; -EPERM
 * if its /tmp is a link or closed to us.
 */
int perf_map_attach(struct perf_map *map, pid_t pid, uint64_t seen_ago_ns, uint64_t exec_ago_ns);

/*
 * Opens the map if it has appeared or been replaced, and then returns 1. It must be a regular file
 * with one name, reached through no link, that the process's user or root owns: else -EPERM.
 */
int perf_map_reopen(struct perf_map *map);
/* Adds the new lines to the index: all of them, if the file was written afresh. */
int perf_map_read(struct perf_map *map, struct perf_map_time time, size_t limit,
		  struct jit_index *index);
/* False if the map no longer has that line. */
bool perf_map_read_name(const struct perf_map *map, const struct jit_function *function,
			char ret[static PERF_MAP_NAME_MAX]);
