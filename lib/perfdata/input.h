/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * input.h: the outer layer of a perf.data being read: its events, its feature sections and its
 * records as they lie in the file. reader.h decompresses and orders them. Not thread-safe.
 *
 * Nothing in the file is trusted. Messages say "it" for the file: put its name before them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "perfdata/event_table.h"
#include "perfdata/format.h"
#include "perfdata/segment_info.h"

#define PERFDATA_MAX_FEATURE_BYTES (64 * MIB)

struct error;
struct perfdata_input;

/* What opening the file has told. */
struct perfdata_summary {
	struct perfdata_header header; /* only magic and size if piped */
	bool piped; /* in the form that "perf record -o -" writes */
	uint64_t file_bytes; /* 0 if the descriptor cannot seek */
	/*
	 * The header promises records or a feature table that the file lacks. What is there can be
	 * read, and the features are those of the first commit, if the file is one of ours.
	 */
	bool cut;
	struct event_table events;
	bool has_info; /* perfkeep wrote it */
	struct segment_info info;
	bool has_wall_clock;
	uint64_t wall_offset_ns; /* added to a record's time, modulo 2^64, gives the epoch's */
};

/*
 * Borrows fd, which must outlive the input, and may be a pipe if the data is in piped form. A file
 * that is still being written is read as far as it was committed at this call.
 */
int perfdata_input_new(int fd, struct perfdata_input **ret, struct error *err);
void perfdata_input_free(struct perfdata_input *input);
DEFINE_CLEANUP(struct perfdata_input *, perfdata_input_free)

struct perfdata_summary *perfdata_input_summary(struct perfdata_input *input);

/* Appends a feature's body to out. Returns 1, or 0 if the file lacks the feature. */
int perfdata_input_feature(struct perfdata_input *input, unsigned feature, struct buffer *out,
			   struct error *err);

/* The text of a feature that is one string, which lies in body; NULL if the file lacks it. */
const char *perfdata_input_text(struct perfdata_input *input, unsigned feature,
				struct buffer *body);

/*
 * Returns 1 and the next outer record, which is aligned and lasts until the next call; 0 at the
 * end; -ENODATA where a cut file ends, or -EBADMSG where the records stop making sense.
 */
int perfdata_input_next(struct perfdata_input *input, const struct perf_event_header **ret,
			struct error *err);
/* Where in the file the record last returned begins. After a failure, where the good ones end. */
uint64_t perfdata_input_offset(const struct perfdata_input *input);
