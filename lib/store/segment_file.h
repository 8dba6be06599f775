/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* segment_file.h: one segment on the disk, from its first batch to its seal. Every call blocks. */
#pragma once

#include "store/segment_writer.h"

/* A segment has this name until its first commit has made it valid. */
#define SEGMENT_UNNAMED_FORMAT ".%.200s.new"

struct segment_file {
	const struct segment_destination *destination;
	struct disk_io *io;
	uint64_t number; /* in its session; 0 until the session's directory has been read */
	int directory_fd, fd; /* -1 between segments */
	char name[NAME_MAX + 1];
	uint64_t size; /* as last committed */
	uint64_t synced_size;
};

/*
 * A failure ends the segment, and size tells how much of it stands: up to its last commit, up to
 * its last sync if a sync failed, or nothing if it was deleted, which gives -ESTALE.
 */
int segment_file_write(struct segment_file *file, const struct segment_batch *batch,
		       struct error *err);
void segment_file_close(struct segment_file *file);

/* Gives the file its end, since the epoch, as its mtime. */
int segment_file_set_end(int fd, uint64_t end_ns);
