/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * segment_state.h: what a stored segment's inode tells of it.
 *
 * Keeping the state there lets a week of segments be indexed without opening one, and lets it
 * change atomically, on a full disk too.
 */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

#define SEGMENT_MODE_OPEN 0640
#define SEGMENT_MODE_SEALED 0440 /* given only once all of it is on the disk */
#define SEGMENT_MODE_PINNED (SEGMENT_MODE_SEALED | S_ISVTX)

static inline bool segment_mode_is_sealed(mode_t mode)
{
	return !(mode & S_IWUSR);
}

static inline bool segment_mode_is_pinned(mode_t mode)
{
	return mode & S_ISVTX;
}

/* Whoever writes to a segment holds this lock, until closing fd. -EAGAIN if another does. */
static inline int segment_lock(int fd, bool wait)
{
	struct flock lock = { .l_type = F_WRLCK };

	return fcntl(fd, wait ? F_OFD_SETLKW : F_OFD_SETLK, &lock) < 0 ? negative_errno() : 0;
}

static inline bool segment_is_being_written(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
