/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * file_locator.h: from a mapping to the very file that was mapped.
 *
 * Its process may have swapped any name on the path since, so a name only proposes: the inode
 * decides. Files are found with O_PATH, which neither opens a device nor waits on a FIFO.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct file_locator {
	uint32_t tid;
	uint64_t start, end;
	uint64_t device, inode; /* as the kernel reported them */
	uint64_t mapped_ns; /* since the epoch */
	const char *path; /* in the process's own root; or VDSO_PATH */
};

#define VDSO_PATH "[vdso]"

/* One state of one file. */
struct file_stamp {
	uint64_t device, inode, size, modified_ns;
	uint64_t changed_ns; /* also moved by renaming and unlinking, but cannot be set back */
	uint64_t created_ns;
};

/* These return an O_PATH descriptor for a regular file. */

/* May block. */
int file_locator_find(const struct file_locator *where, struct file_stamp *ret_stamp);
/* Whatever is at the path in our own root, if the kernel can tell without I/O. Never blocks. */
int file_locator_peek(const struct file_locator *where, struct file_stamp *ret_stamp);
/* Whether what file_locator_peek() gave is provably the mapped file. */
bool file_locator_matches(const struct file_locator *where, const struct file_stamp *stamp);

/* Opens a found file for reading. -ESTALE if it has been written to since the stamp. */
int file_stamp_open(int found_fd, const struct file_stamp *stamp);
bool file_stamp_holds(int fd, const struct file_stamp *stamp);
bool file_stamp_same_content(const struct file_stamp *a, const struct file_stamp *b);

/* The thread's root directory, or ours if it is gone. */
int file_locator_open_root(uint32_t tid);
