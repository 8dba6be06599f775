/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process/stack_memory.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/macros.h"
#include "base/text.h"

/* In an entry of /proc/PID/pagemap. */
#define PAGE_IS_PRESENT_BIT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED_BIT (UINT64_C(1) << 62)

#define MAX_PAGES (STACK_MEMORY_MAX_BYTES / (4 * KIB) + 1)

/* Lowers *end to that of the mapping at the address. -EFAULT if that cannot be a stack. */
static int keep_within_mapping(int thread_fd, uint64_t address, uint64_t *end)
{
	_cleanup_close_ int fd = openat(thread_fd, "maps", O_RDONLY | O_CLOEXEC);
	_cleanup_(fclosep) FILE *maps = fdopen(fd, "r");
	_cleanup_free_ char *line = NULL;
	size_t capacity = 0;

	if (!maps)
		return negative_errno();
	fd = -1;
	while (getline(&line, &capacity, maps) > 0) {
		uint64_t start, stop, inode;
		char access[5];

		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*s %*s %" SCNu64, &start, &stop,
			   access, &inode) != 4 ||
		    stop <= address)
			continue;
		if (start > address || inode != 0 || !text_after(access, "rw") || access[3] != 'p')
			break;
		*end = MIN(*end, stop);
		return 0;
	}
	return -EFAULT;
}

/* Lowers *end to that of the last page in use that can be reached without I/O. */
static int keep_to_pages_in_use(int thread_fd, uint64_t address, uint64_t *end)
{
	_cleanup_close_ int fd = openat(thread_fd, "pagemap", O_RDONLY | O_CLOEXEC);
	uint64_t page_bytes = getpagesize(), pages_per_table = page_bytes / sizeof(uint64_t);
	uint64_t first = address / page_bytes, count = (*end - 1) / page_bytes - first + 1;
	uint64_t entries[MAX_PAGES], reach = address;
	int r = fd < 0 ? negative_errno() :
			 file_pread_all(fd, entries, count * sizeof(*entries),
					first * sizeof(*entries));

	if (r < 0)
		return r;
	for (uint64_t i = 0; i < count && !(entries[i] & PAGE_IS_SWAPPED_BIT); i++) {
		/* Where a page table has nothing in use, a read may bring in a huge page. */
		if (i > 0 && (first + i) % pages_per_table == 0 && reach == address)
			break;
		if (entries[i] & PAGE_IS_PRESENT_BIT)
			reach = (first + i + 1) * page_bytes;
	}
	*end = MIN(*end, reach);
	return 0;
}

ssize_t stack_memory_read(uint32_t tid, uint64_t address, void *ret, size_t size)
{
	_cleanup_close_ int thread_fd = -1, fd = -1;
	uint64_t end = address + MIN(size, STACK_MEMORY_MAX_BYTES);
	char path[32];
	ssize_t r;

	if (end <= address)
		return -EINVAL;
	snprintf(path, sizeof(path), "/proc/%u", tid);
	thread_fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* First, as it stays with the address space of this moment if the thread execs. */
	fd = openat(thread_fd, "mem", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return thread_fd < 0 ? -ESRCH : negative_errno();
	r = keep_within_mapping(thread_fd, address, &end) ?:
		    keep_to_pages_in_use(thread_fd, address, &end);
	if (r < 0)
		return r;
	r = pread(fd, ret, end - address, (off_t)address);
	return r < 0 ? negative_errno() : r;
}
