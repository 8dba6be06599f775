/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * backlog.h: records that wait, in order, behind a sample whose file is being read. Their rings
 * could not hold them that long.
 */
#pragma once

#include "base/buffer.h"
#include "capture/sample.h"

struct mapped_file;

struct backlog_entry {
	uint64_t size; /* with the record */
	struct mapped_file *file; /* an MMAP2's, found when the record arrived */
	_Alignas(8) struct perf_event_header record; /* the rest of it follows */
};

/* Zero-initialise it. */
struct backlog {
	struct buffer entries;
	size_t first; /* its offset */
};

/* Takes over file on success. With sample, leaves out the unused room of its stack copy. */
int backlog_push(struct backlog *backlog, const struct perf_event_header *record,
		 const struct sample *sample, struct mapped_file *file);
/* Drops the first entry, and its reference to the file. */
void backlog_pop(struct backlog *backlog);
void backlog_done(struct backlog *backlog);

static inline size_t backlog_size_bytes(const struct backlog *backlog)
{
	return backlog->entries.size - backlog->first;
}

/* Valid until the backlog changes, or NULL. */
static inline struct backlog_entry *backlog_first(const struct backlog *backlog)
{
	return backlog_size_bytes(backlog) ? (void *)(backlog->entries.data + backlog->first) :
					     NULL;
}
