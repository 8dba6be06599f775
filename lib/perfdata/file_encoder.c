/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/file_encoder.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/macros.h"
#include "perfdata/segment_info.h"

/* perf 7.2 warns about a shorter one. */
#define PADDING_MIN_BYTES 80

int file_encoder_init(struct file_encoder *encoder, int compression_level)
{
	*encoder = (struct file_encoder){ .data_hash = XXH3_createState() };
	if (!encoder->data_hash)
		return -ENOMEM;
	return compressor_init(&encoder->records, compression_level, &encoder->batch);
}

void file_encoder_done(struct file_encoder *encoder)
{
	compressor_done(&encoder->records);
	buffer_done(&encoder->batch);
	XXH3_freeState(encoder->data_hash);
}

static void set_compression(struct feature_set *features, int level)
{
	struct buffer *body = feature_set_begin(features, PERFDATA_FEATURE_COMPRESSED);

	if (level == COMPRESSOR_LEVEL_NONE)
		return;
	buffer_add_u32(body, 0); /* the section's version */
	buffer_add_u32(body, 1); /* zstd */
	buffer_add_u32(body, level);
	buffer_add_u32(body, 1); /* the ratio: not known yet, and only ever printed */
	buffer_add_u32(body, COMPRESSOR_INFLATED_MAX_BYTES);
}

static void add_attrs(struct buffer *out, const struct stored_event *events, size_t n_events,
		      struct perfdata_header *header)
{
	uint64_t ids_offset = out->size;

	for (size_t i = 0; i < n_events; i++)
		buffer_add_u64(out, i + 1);
	header->attr_size = PERFDATA_ATTR_SIZE + sizeof(struct perfdata_section);
	header->attrs = (struct perfdata_section){ out->size, n_events * header->attr_size };
	for (size_t i = 0; i < n_events; i++) {
		buffer_add_attr(out, &events[i].attr);
		buffer_add_u64(out, ids_offset + i * sizeof(uint64_t));
		buffer_add_u64(out, sizeof(uint64_t));
	}
}

static void add_features(struct file_encoder *encoder, const struct feature_set *features,
			 struct perfdata_header *header)
{
	struct buffer *out = &encoder->batch;

	encoder->n_features = 0;
	for (size_t i = 0; i < PERFDATA_FEATURE_LIMIT; i++) {
		const struct buffer *body = &features->bodies[i];

		out->failed |= body->failed;
		if (body->size == 0)
			continue;
		header->features[i / 64] |= UINT64_C(1) << (i % 64);
		encoder->table[encoder->n_features++] =
			(struct perfdata_section){ out->size, body->size };
		buffer_add(out, body->data, body->size);
		buffer_align(out, 8);
	}
}

void file_encoder_begin(struct file_encoder *encoder, const struct stored_event *events,
			size_t n_events, struct feature_set *features, struct segment_info *info)
{
	struct perfdata_header header = { .magic = PERFDATA_MAGIC, .size = sizeof(header) };
	struct buffer *out = &encoder->batch;

	buffer_done(out);
	encoder->batch_offset = 0;
	compressor_reset(&encoder->records);
	XXH3_64bits_reset(encoder->data_hash);
	feature_set_events(features, events, n_events);
	set_compression(features, encoder->records.level);
	segment_info_encode(info, feature_set_begin(features, PERFDATA_FEATURE_SEGMENT_INFO));

	buffer_add_zeros(out, sizeof(header));
	add_attrs(out, events, n_events, &header);
	add_features(encoder, features, &header);
	/* perf maps a live file's overhanging table only if the data starts a page in or later. */
	buffer_add_zeros(out, getpagesize() - MIN(out->size, (size_t)getpagesize()));
	header.data.offset = encoder->data_offset = out->size;
	if (!out->failed)
		memcpy(out->data, &header, sizeof(header));
}

static void add_header(struct buffer *out, enum perfdata_record type, size_t size)
{
	struct perf_event_header header = { .type = type, .size = size };

	buffer_add(out, &header, sizeof(header));
}

static void finish_round(struct file_encoder *encoder)
{
	compressor_flush(&encoder->records);
	add_header(&encoder->batch, PERFDATA_RECORD_FINISHED_ROUND,
		   sizeof(struct perf_event_header));
}

static void hash_batch(struct file_encoder *encoder)
{
	size_t head_size = encoder->batch_offset ? 0 : encoder->data_offset;

	if (!encoder->batch.failed)
		XXH3_64bits_update(encoder->data_hash, encoder->batch.data + head_size,
				   encoder->batch.size - head_size);
}

static uint64_t end_offset(const struct file_encoder *encoder)
{
	return encoder->batch_offset + encoder->batch.size;
}

static int hand_over(struct file_encoder *encoder, uint64_t table_offset, struct file_batch *ret)
{
	if (encoder->batch.failed)
		return -ENOMEM;
	*ret = (struct file_batch){
		.bytes = encoder->batch,
		.offset = encoder->batch_offset,
		.data_size = table_offset - encoder->data_offset,
	};
	encoder->batch_offset = end_offset(encoder);
	encoder->batch = (struct buffer){};
	return 0;
}

/*
 * The feature table must follow the data, and no table may be overwritten while it is the file's.
 * So each is the body of a padding record, which the next batch's data then takes in.
 */
int file_encoder_commit(struct file_encoder *encoder, struct file_batch *ret)
{
	size_t table_size = encoder->n_features * sizeof(encoder->table[0]);
	size_t body_size = MAX(table_size, PADDING_MIN_BYTES);
	uint64_t table_offset;

	finish_round(encoder);
	add_header(&encoder->batch, PERFDATA_RECORD_PADDING,
		   sizeof(struct perf_event_header) + body_size);
	table_offset = end_offset(encoder);
	buffer_add(&encoder->batch, encoder->table, table_size);
	buffer_add_zeros(&encoder->batch, body_size - table_size);
	hash_batch(encoder);
	return hand_over(encoder, table_offset, ret);
}

int file_encoder_seal(struct file_encoder *encoder, struct segment_info *info,
		      struct file_batch *ret)
{
	size_t table_size = encoder->n_features * sizeof(encoder->table[0]);
	struct buffer body = {};
	uint64_t table_offset;

	finish_round(encoder);
	hash_batch(encoder);
	info->sealed = true;
	info->data_hash = XXH3_64bits_digest(encoder->data_hash);
	segment_info_encode(info, &body);

	/* Our section has the highest number, so it is the table's last. */
	table_offset = end_offset(encoder);
	encoder->table[encoder->n_features - 1] =
		(struct perfdata_section){ table_offset + table_size, body.size };
	buffer_add(&encoder->batch, encoder->table, table_size);
	buffer_add(&encoder->batch, body.data, body.size);
	encoder->batch.failed |= body.failed;
	buffer_done(&body);
	return hand_over(encoder, table_offset, ret);
}
