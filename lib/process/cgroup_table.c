/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process/cgroup_table.h"

#include <mntent.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

#define SCAN_INTERVAL_NS NS_PER_SEC
/* Samples of a removed cgroup may still be on their way. */
#define REMOVED_LIFE_NS (10 * NS_PER_SEC)

DEFINE_CLEANUP(FILE *, endmntent)

int cgroup_find_mount(char ret_path[static PATH_MAX], bool *ret_unified)
{
	_cleanup_(endmntentp) FILE *mounts = setmntent("/proc/self/mounts", "re");
	char strings[2 * PATH_MAX];
	struct mntent mount;
	int r = -ENOENT;

	/* The controller serves the unified hierarchy unless an old one has claimed it. */
	while (mounts && getmntent_r(mounts, &mount, strings, sizeof(strings))) {
		bool claimed =
			text_equal(mount.mnt_type, "cgroup") && hasmntopt(&mount, "perf_event");

		if (!claimed && (r == 0 || !text_equal(mount.mnt_type, "cgroup2")))
			continue;
		snprintf(ret_path, PATH_MAX, "%s", mount.mnt_dir);
		*ret_unified = !claimed;
		r = 0;
		if (claimed)
			break;
	}
	return r;
}

static struct cgroup *look_up(const struct cgroup_table *table, uint64_t id)
{
	struct cgroup *cgroup;

	HASH_FIND(hh, table->cgroups, &id, sizeof(id), cgroup);
	return cgroup;
}

static void drop(struct cgroup_table *table, struct cgroup *cgroup)
{
	table->last_found = NULL;
	HASH_DEL(table->cgroups, cgroup);
	free(cgroup);
}

static struct cgroup *remember(struct cgroup_table *table, uint64_t id, const char *path,
			       uint64_t time_ns)
{
	struct cgroup *cgroup = look_up(table, id);
	size_t path_size = strlen(path) + 1;

	if (cgroup && text_equal(cgroup->path, path)) {
		cgroup->seen_ns = time_ns;
		return cgroup;
	}
	if (cgroup)
		drop(table, cgroup);

	cgroup = malloc(sizeof(*cgroup) + path_size);
	if (!cgroup)
		return NULL;
	*cgroup = (struct cgroup){ .id = id, .seen_ns = time_ns };
	memcpy(cgroup->path, path, path_size);
	HASH_ADD(hh, table->cgroups, id, sizeof(id), cgroup);
	if (HASH_ADD_FAILED(cgroup)) {
		free(cgroup);
		return NULL;
	}
	return cgroup;
}

/* path holds the directory's own, which is empty for the root, and has room for its children's. */
static void scan_directory(struct cgroup_table *table, int parent_fd, const char *name, char *path,
			   uint64_t time_ns)
{
	_cleanup_(closedirp) DIR *dir = directory_open(parent_fd, name);
	size_t length = strlen(path);
	struct dirent *entry;
	struct stat status;

	if (!dir || fstat(dirfd(dir), &status) < 0)
		return;
	remember(table, status.st_ino, length ? path : "/", time_ns);
	if (status.st_nlink == 2) /* no subdirectories */
		return;
	while ((entry = readdir(dir))) {
		if (entry->d_type != DT_DIR || text_equal(entry->d_name, ".") ||
		    text_equal(entry->d_name, ".."))
			continue;
		if (snprintf(path + length, PATH_MAX - length, "/%s", entry->d_name) <
		    (int)(PATH_MAX - length))
			scan_directory(table, dirfd(dir), entry->d_name, path, time_ns);
	}
}

void cgroup_table_scan(struct cgroup_table *table, uint64_t time_ns)
{
	char mount[PATH_MAX], path[PATH_MAX] = "";
	struct cgroup *cgroup, *next;
	bool unified;

	if (cgroup_find_mount(mount, &unified) == 0)
		scan_directory(table, AT_FDCWD, mount, path, time_ns);
	HASH_ITER(hh, table->cgroups, cgroup, next)
		if (cgroup->seen_ns + REMOVED_LIFE_NS < time_ns)
			drop(table, cgroup);
	table->scanned_ns = time_ns;
	table->count_after_scan = HASH_COUNT(table->cgroups);
}

struct cgroup *cgroup_table_add(struct cgroup_table *table, uint64_t id, const char *path,
				uint64_t time_ns)
{
	if (HASH_COUNT(table->cgroups) > 2 * table->count_after_scan + 256)
		cgroup_table_scan(table, time_ns);
	return remember(table, id, path, time_ns);
}

struct cgroup *cgroup_table_find_slowly(struct cgroup_table *table, uint64_t id, uint64_t time_ns)
{
	struct cgroup *cgroup = look_up(table, id);

	if (!cgroup) {
		/* Only a rescan that was due proves that the path cannot be had. */
		if (table->scanned_ns && time_ns < table->scanned_ns + SCAN_INTERVAL_NS)
			return NULL;
		cgroup_table_scan(table, time_ns);
		cgroup = look_up(table, id) ?: remember(table, id, "", time_ns);
	}
	if (cgroup)
		cgroup->seen_ns = time_ns;
	table->last_found = cgroup;
	return cgroup;
}

void cgroup_table_done(struct cgroup_table *table)
{
	struct cgroup *cgroup, *next;

	HASH_ITER(hh, table->cgroups, cgroup, next)
		drop(table, cgroup);
}
