/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * file_encoder.h: the bytes of perf.data files, in batches after each of which the file is valid.
 * It does no I/O. Not thread-safe. docs/format.md has the layout.
 */
#pragma once

#include "perfdata/compressor.h"
#include "perfdata/features.h"

struct segment_info;

/* Write bytes at offset, and only then data_size at FILE_DATA_SIZE_OFFSET. */
struct file_batch {
	struct buffer bytes; /* the receiver frees it */
	uint64_t offset;
	uint64_t data_size;
};

#define FILE_DATA_SIZE_OFFSET offsetof(struct perfdata_header, data.size)

struct file_encoder {
	struct compressor records; /* add the file's records here, in time order */
	struct buffer batch;
	uint64_t batch_offset;
	uint64_t data_offset;
	struct perfdata_section table[PERFDATA_FEATURE_LIMIT];
	size_t n_features;
	struct XXH3_state_s *data_hash;
};

/* The encoder must not move afterwards. Call file_encoder_done() on failure too. */
int file_encoder_init(struct file_encoder *encoder, int compression_level);
void file_encoder_done(struct file_encoder *encoder);

/* Starts a file, dropping what is left of the last. Sets the features that it knows best. */
void file_encoder_begin(struct file_encoder *encoder, const struct stored_event *events,
			size_t n_events, struct feature_set *features, struct segment_info *info);
/* After a failure of either, the file cannot go on. */
int file_encoder_commit(struct file_encoder *encoder, struct file_batch *ret);
/* The last batch. Sets sealed and data_hash in info. */
int file_encoder_seal(struct file_encoder *encoder, struct segment_info *info,
		      struct file_batch *ret);
