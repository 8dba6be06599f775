/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* made_segment.h: the bytes of a segment, as the recorder's encoder gives them. */
#pragma once

#include <string.h>

#include "base/clock.h"
#include "capture/records.h"
#include "perfdata/file_encoder.h"
#include "perfdata/segment_info.h"
#include "testing.h"

#define MADE_MAX_BATCHES 16

struct segment_recipe {
	uint64_t start_ns; /* since the epoch; its samples are a millisecond apart */
	size_t n_batches, samples_per_batch; /* each batch also counts one sample as lost */
	int compression_level;
	struct build_id id;
	bool sealed;
};

struct made_segment {
	struct buffer bytes;
	/* Where each batch's round marker ends. The first is the empty one that opens the file. */
	uint64_t batch_ends[MADE_MAX_BATCHES + 1];
	uint64_t first_commit_bytes;
};

static inline void made_add_record(struct file_encoder *encoder, uint32_t type, uint16_t misc,
				   const void *body, size_t size)
{
	struct perf_event_header *header = compressor_next(&encoder->records);

	*header = (struct perf_event_header){ type, misc, sizeof(*header) + size };
	memcpy(header + 1, body, size);
	compressor_add(&encoder->records, header->size);
}

static inline void made_add_batch(struct file_encoder *encoder, const struct segment_recipe *recipe,
				  struct segment_info *info)
{
	struct {
		struct mmap2_body body;
		char path[8];
	} mapping = { { .build_id_size = recipe->id.size }, "/a" };
	uint64_t seed = info->samples + 1;

	memcpy(mapping.body.build_id, recipe->id.bytes, BUILD_ID_MAX);
	made_add_record(encoder, PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID, &mapping,
			sizeof(mapping));
	made_add_record(encoder, PERF_RECORD_LOST, 0, &(struct lost_body){ .id = 1, .count = 1 },
			sizeof(struct lost_body));
	info->lost++;
	for (size_t i = 0; i < recipe->samples_per_batch; i++) {
		const uint64_t sample[] = { 1, random_next(&seed), ++info->samples * NS_PER_MS };

		made_add_record(encoder, PERF_RECORD_SAMPLE, 0, sample, sizeof(sample));
	}
	info->end_ns = info->start_ns + info->samples * NS_PER_MS;
}

/* The caller frees the bytes. */
static inline struct made_segment make_segment(const struct segment_recipe *recipe)
{
	const struct stored_event event = {
		"made",
		{ .sample_period = 1,
		  .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TIME },
	};
	struct segment_info info = { .start_ns = recipe->start_ns };
	struct feature_set features = {};
	struct made_segment made = {};
	struct file_encoder encoder;

	assert_int_equal(file_encoder_init(&encoder, recipe->compression_level), 0);
	feature_set_clock(&features, recipe->start_ns, 0);
	file_encoder_begin(&encoder, &event, 1, &features, &info);
	if (recipe->id.size)
		segment_info_add_build_id(&info, &recipe->id);

	for (size_t i = 0; i <= recipe->n_batches; i++) {
		bool seals = recipe->sealed && i == recipe->n_batches;
		struct file_batch batch;

		if (i > 0)
			made_add_batch(&encoder, recipe, &info);
		assert_int_equal(seals ? file_encoder_seal(&encoder, &info, &batch) :
					 file_encoder_commit(&encoder, &batch),
				 0);
		buffer_add(&made.bytes, batch.bytes.data, batch.bytes.size);
		memcpy(made.bytes.data + FILE_DATA_SIZE_OFFSET, &batch.data_size, 8);
		made.batch_ends[i] = encoder.data_offset + batch.data_size -
				     (seals ? 0 : sizeof(struct perf_event_header));
		made.first_commit_bytes = made.first_commit_bytes ?: made.bytes.size;
		buffer_done(&batch.bytes);
	}
	file_encoder_done(&encoder);
	feature_set_done(&features);
	segment_info_done(&info);
	return made;
}
