/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cgroup_table.h: the paths behind the cgroup ids in samples. Not thread-safe. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/hash.h"

struct cgroup {
	uint64_t id;
	uint64_t seen_ns;
	uint32_t serial; /* the last segment told of it */
	UT_hash_handle hh;
	char path[]; /* empty when it could not be learnt */
};

/* Zero-initialise it. */
struct cgroup_table {
	struct cgroup *cgroups;
	struct cgroup *last_found;
	uint64_t scanned_ns;
	size_t count_after_scan;
};

/* Where the hierarchy with the perf_event controller is mounted. -ENOENT if nowhere. */
int cgroup_find_mount(char ret_path[static PATH_MAX], bool *ret_unified);

struct cgroup *cgroup_table_add(struct cgroup_table *table, uint64_t id, const char *path,
				uint64_t time_ns);
struct cgroup *cgroup_table_find_slowly(struct cgroup_table *table, uint64_t id, uint64_t time_ns);

/* NULL while it is not known. */
static inline struct cgroup *cgroup_table_find(struct cgroup_table *table, uint64_t id,
					       uint64_t time_ns)
{
	struct cgroup *cgroup = table->last_found;

	return cgroup && cgroup->id == id ? cgroup : cgroup_table_find_slowly(table, id, time_ns);
}

/* Reads the whole hierarchy, and drops what has gone from it: no record tells of that. */
void cgroup_table_scan(struct cgroup_table *table, uint64_t time_ns);
void cgroup_table_done(struct cgroup_table *table);
