/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* disk_io.h: ordered writes and syncs, through io_uring or POSIX aio. For one thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define DISK_IO_MAX_STEPS 8

struct error;

enum disk_io_kind {
	DISK_IO_AUTO, /* io_uring, or aio where that is denied */
	DISK_IO_URING,
	DISK_IO_AIO,
};

/* A write or, without bytes, an fsync(). */
struct disk_step {
	int fd;
	const void *bytes;
	size_t size;
	uint64_t offset;
};

struct disk_io {
	const char *name;
	/*
	 * Runs one or more of the steps in order, and stops after one that fails or falls short.
	 * Returns how many ran, with the result of each as its system call would give it.
	 */
	int (*attempt)(struct disk_io *io, const struct disk_step *steps, size_t n_steps,
		       int *ret_results);
	void (*free)(struct disk_io *io);
};

int disk_io_new(enum disk_io_kind kind, struct disk_io **ret, struct error *err);
void disk_io_free(struct disk_io *io);
/*
 * Returns when all steps are complete or one has failed. No step begins before the last has ended.
 */
int disk_io_run(struct disk_io *io, struct disk_step *steps, size_t n_steps);

/* The back ends. */
int disk_io_uring_new(struct disk_io **ret);
int disk_io_aio_new(struct disk_io **ret);
