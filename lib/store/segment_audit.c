/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store/segment_audit.h"

#include <xxhash.h>

#include "base/error.h"
#include "base/file.h"
#include "capture/records.h"
#include "perfdata/reader.h"

DEFINE_CLEANUP(XXH3_state_t *, XXH3_freeState)

int segment_audit_open(int fd, struct perfdata_input **ret, struct error *err)
{
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = NULL;
	int r = perfdata_input_new(fd, &input, err);

	if (r < 0)
		return r;
	if (!perfdata_input_summary(input)->has_info)
		return error_say(err, -EBADMSG, "it lacks perfkeep's own section");
	*ret = take_ptr(input);
	return 0;
}

static int add_mapping(struct segment_info *info, struct cursor body)
{
	struct mmap2_body mapping;
	struct build_id id = {};

	cursor_copy(&body, &mapping, sizeof(mapping));
	id.size = MIN(mapping.build_id_size, BUILD_ID_MAX);
	memcpy(id.bytes, mapping.build_id, id.size);
	return id.size ? segment_info_add_build_id(info, &id) : 0;
}

static int add_record(struct segment_info *info, const struct perf_event_header *record)
{
	struct cursor body = record_body(record);
	struct lost_body lost;

	info->raw_bytes += record->size;
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		info->samples++;
		return 0;
	case PERF_RECORD_LOST:
		cursor_copy(&body, &lost, sizeof(lost));
		info->lost += lost.count;
		return 0;
	case PERF_RECORD_MMAP2:
		return record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID ? add_mapping(info, body) : 0;
	default:
		return 0;
	}
}

int segment_audit_records(struct perfdata_input *input, uint64_t end_offset,
			  struct segment_info *info, struct error *err)
{
	_cleanup_(perfdata_reader_freep) struct perfdata_reader *reader = NULL;
	uint64_t wall_offset_ns = perfdata_input_summary(input)->wall_offset_ns;
	int r = perfdata_reader_new(input, &reader, err);

	if (r < 0)
		return r;
	for (;;) {
		struct decoded_record record;

		r = perfdata_reader_next(reader, &record, err);
		if (perfdata_input_offset(input) >= end_offset)
			return 0;
		if (r <= 0)
			return r;
		if (add_record(info, record.header) < 0)
			return error_oom(err);
		if (record.time_ns)
			info->end_ns = MAX(info->end_ns, record.time_ns + wall_offset_ns);
		/* Counters are stored as samples, and not counted as such. */
		if (record.header->type == PERF_RECORD_SAMPLE &&
		    recorded_event_is_counter(record.event))
			info->samples--;
	}
}

int segment_audit_hash(int fd, struct perfdata_section data, uint64_t *ret)
{
	_cleanup_(XXH3_freeStatep) XXH3_state_t *hash = XXH3_createState();
	uint8_t piece[32 * KIB];

	if (!hash)
		return -ENOMEM;
	XXH3_64bits_reset(hash);
	for (uint64_t done = 0; done < data.size; done += sizeof(piece)) {
		size_t size = MIN(sizeof(piece), data.size - done);
		int r = file_pread_all(fd, piece, size, data.offset + done);

		if (r < 0)
			return r;
		XXH3_64bits_update(hash, piece, size);
	}
	*ret = XXH3_64bits_digest(hash);
	return 0;
}

int segment_audit_seal(int fd, const struct perfdata_summary *summary, struct error *err)
{
	uint64_t hash;
	int r = segment_audit_hash(fd, summary->header.data, &hash);

	if (r < 0)
		return error_set(err, r, "cannot read it");
	if (hash != summary->info.data_hash)
		return error_say(err, -EBADMSG, "its data has changed since it was sealed");
	return 0;
}

bool segment_audit_is_foreign(int fd)
{
	static const uint64_t magic = PERFDATA_MAGIC;
	const unsigned bit = PERFDATA_FEATURE_SEGMENT_INFO;
	struct {
		struct perfdata_header header;
		uint64_t first_id;
	} start = {};
	ssize_t length = pread(fd, &start, sizeof(start), 0);

	while (length > 0 && ((const uint8_t *)&start)[length - 1] == 0)
		length--;
	if (length > 0 && memcmp(&start, &magic, MIN((size_t)length, sizeof(magic))) != 0)
		return true;
	return start.first_id && !(start.header.features[bit / 64] >> (bit % 64) & 1);
}
