/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * segment_writer.h: puts batches on the disk from a thread of its own, so that no slow disk holds
 * up whoever submits them. Any thread may call these.
 */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "perfdata/disk_io.h"
#include "perfdata/file_encoder.h"

#define SEGMENT_DELETED "the file being written was deleted"

struct segment_writer;

enum segment_naming {
	SEGMENT_NAMING_SESSION, /* directory is the store, name a session in it */
	SEGMENT_NAMING_FILE, /* one file; an earlier one becomes NAME.old, as with perf */
	SEGMENT_NAMING_STAMPED, /* NAME.TIME for each segment, as with perf --switch-output */
};

struct segment_destination {
	enum segment_naming naming;
	const char *directory;
	const char *name;
};

/* What goes missing if some batches do. Times are since the epoch. */
struct segment_contents {
	uint32_t serial; /* of the latest one's segment, or 0 for no batch at all */
	uint64_t start_ns, end_ns;
	uint64_t samples, lost; /* that they hold and that their LOST records count */
	struct buffer gaps; /* each struct segment_gap that they are the first to record */
};

enum segment_ending {
	SEGMENT_COMMIT,
	SEGMENT_SYNC,
	SEGMENT_SEAL, /* which syncs as well */
};

/* The one at offset 0 starts a segment. */
struct segment_batch {
	struct file_batch file;
	enum segment_ending ending;
	struct segment_contents contents;
	struct segment_batch *prev, *next;
};

/* The batches that failed since the last report, and those that they took with them. */
struct segment_casualties {
	struct segment_contents contents;
	int cause; /* a negative errno; -ESTALE if the file was deleted */
};

struct segment_writer_status {
	const char *io;
	uint64_t queued_bytes, written_bytes;
	uint64_t n_sealed;
	char segment[NAME_MAX + 1]; /* the newest */
	struct error error; /* until a batch succeeds again */
};

/* Borrows the destination's strings. Adds to notify_fd, an eventfd, at each seal or failure. */
int segment_writer_new(const struct segment_destination *destination, enum disk_io_kind io,
		       int notify_fd, struct segment_writer **ret, struct error *err);
/* Writes what is queued first. */
void segment_writer_free(struct segment_writer *writer);

/* Owns the batch, which is from malloc(), and its buffers. */
void segment_writer_submit(struct segment_writer *writer, struct segment_batch *batch);
/* In place of a batch that could not be made, so that the status tells of it. */
void segment_writer_note_no_memory(struct segment_writer *writer);
/* Replaces an empty buffer with the memory of a large batch that has been written, if any. */
void segment_writer_take_spare(struct segment_writer *writer, struct buffer *empty);
/* Until all batches submitted so far are written or have failed. */
void segment_writer_wait(struct segment_writer *writer);
void segment_writer_status(struct segment_writer *writer, struct segment_writer_status *ret);
/* False if there are none. The caller frees the gaps. */
bool segment_writer_take_casualties(struct segment_writer *writer, struct segment_casualties *ret);
