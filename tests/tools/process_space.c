/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process_space.h"

#include <err.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "unwind/unwind_table.h"

static int open_proc(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "%s", path);
	return fd;
}

void process_space_init(struct process_space *space, pid_t pid)
{
	*space = (struct process_space){ .pid = pid, .memory_fd = open_proc(pid, "mem") };
}

static int copy_vdso(const struct process_space *space, const struct unwind_region *region)
{
	size_t size = region->end - region->start;
	_cleanup_free_ void *bytes = malloc(size);
	int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (!bytes || file_pread_all(space->memory_fd, bytes, size, region->start) < 0 ||
	    file_write_all(fd, bytes, size) < 0)
		errx(EXIT_FAILURE, "cannot copy the vDSO");
	return fd;
}

static void load_table(const struct process_space *space, const char *path,
		       struct unwind_region *region)
{
	struct error error;

	if (path[0] != '/' && strcmp(path, "[vdso]") != 0)
		return;

	_cleanup_close_ int fd =
		path[0] == '/' ? open(path, O_RDONLY | O_CLOEXEC) : copy_vdso(space, region);
	if (unwind_table_new(fd, &region->table, &error) < 0)
		errx(EXIT_FAILURE, "%s: %s", path, error.message);
}

static bool add_mapping(struct process_space *space, uint64_t address)
{
	_cleanup_(fclosep) FILE *maps = fdopen(open_proc(space->pid, "maps"), "r");
	struct unwind_region *region = &space->mappings[space->count].region;
	char *path = space->mappings[space->count].path, line[512], access[5];

	while (fgets(line, sizeof(line), maps)) {
		path[0] = '\0';
		sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %255s",
		       &region->start, &region->end, access, &region->file_offset, path);
		/* An emulator maps its guest's code without the right to execute. */
		if (address >= region->start && address < region->end && access[1] != 'w') {
			load_table(space, path, region);
			space->count++;
			return true;
		}
	}
	return false;
}

static ssize_t find_mapping(struct process_space *space, uint64_t address)
{
	for (size_t i = 0; i < space->count; i++)
		if (address >= space->mappings[i].region.start &&
		    address < space->mappings[i].region.end)
			return i;
	if (space->count == PROCESS_SPACE_MAX)
		errx(EXIT_FAILURE, "too many mappings");
	return add_mapping(space, address) ? (ssize_t)space->count - 1 : -1;
}

enum unwind_lookup process_space_find(void *space, uint64_t address, struct unwind_region *ret)
{
	ssize_t i = find_mapping(space, address);

	if (i < 0)
		return UNWIND_REGION_NONE;
	*ret = ((struct process_space *)space)->mappings[i].region;
	return UNWIND_REGION_FOUND;
}

void process_space_print(struct process_space *space, uint64_t address)
{
	ssize_t i = find_mapping(space, address);

	if (i >= 0) {
		printf("%s+", space->mappings[i].path);
		address += space->mappings[i].region.file_offset - space->mappings[i].region.start;
	}
	printf("%#" PRIx64, address);
}
