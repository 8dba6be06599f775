/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/reader.h"

#include <inttypes.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/error.h"
#include "perfdata/record_window.h"
#include "perfdata/sorter.h"

struct perfdata_reader {
	struct perfdata_input *input;
	struct perfdata_summary *summary;
	struct sorter sorter;
	bool ended;
	struct error failure; /* why it ended, told once the sorter is empty */

	ZSTD_DStream *zstd;
	ZSTD_inBuffer compressed; /* borrowed from the input's last record */
	bool output_pending;
	struct record_window window;
};

static int begin_decompressing(struct perfdata_reader *reader,
			       const struct perf_event_header *record, struct error *err)
{
	struct cursor body = record_body(record);
	uint64_t size = record->type == PERFDATA_RECORD_COMPRESSED2 ? cursor_u64(&body) :
								      cursor_left(&body);
	const void *bytes = cursor_bytes(&body, size);

	if (body.overrun)
		return error_say(err, -EBADMSG, "the record at byte %" PRIu64 " is damaged",
				 perfdata_input_offset(reader->input));
	reader->zstd = reader->zstd ?: ZSTD_createDStream();
	if (!reader->zstd)
		return error_oom(err);
	reader->compressed = (ZSTD_inBuffer){ .src = bytes, .size = size };
	return 0;
}

static int decompress_more(struct perfdata_reader *reader, struct error *err)
{
	struct record_window *window = &reader->window;
	ZSTD_outBuffer out = { .size = record_window_make_room(window) };
	size_t result;

	out.dst = window->bytes + window->end;
	result = ZSTD_decompressStream(reader->zstd, &out, &reader->compressed);
	/* Recovery cuts off what is damaged, so this must not pass for that. */
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return error_oom(err);
	if (ZSTD_isError(result))
		return error_say(err, -EBADMSG,
				 "the record at byte %" PRIu64 " cannot be decompressed: %s",
				 perfdata_input_offset(reader->input), ZSTD_getErrorName(result));
	window->end += out.pos;
	reader->output_pending = out.pos == out.size;
	return 0;
}

/* Returns 1 and a record out of compressed data, or 0 if the next outer record is due. */
static int next_inner(struct perfdata_reader *reader, const struct perf_event_header **ret,
		      struct error *err)
{
	for (;;) {
		int r = record_window_next(&reader->window, ret);

		if (r < 0)
			return error_say(err, r,
					 "the data compressed at byte %" PRIu64 " is damaged",
					 perfdata_input_offset(reader->input));
		if (r > 0 ||
		    (reader->compressed.pos == reader->compressed.size && !reader->output_pending))
			return r;
		r = decompress_more(reader, err);
		if (r < 0)
			return r;
	}
}

static int next_in_file_order(struct perfdata_reader *reader, const struct perf_event_header **ret,
			      struct error *err)
{
	for (;;) {
		int r = next_inner(reader, ret, err);

		if (r != 0)
			return r;
		r = perfdata_input_next(reader->input, ret, err);
		if (r == 0 && record_window_waiting(&reader->window) > 0)
			return error_say(err, -ENODATA, "its compressed data ends inside a record");
		if (r <= 0 || !record_is_compressed(*ret))
			return r;
		r = begin_decompressing(reader, *ret, err);
		if (r < 0)
			return r;
	}
}

/* Returns 1 if the record is due now, 0 if it waits in the sorter or is of no interest. */
static int admit(struct perfdata_reader *reader, const struct perf_event_header *record,
		 struct decoded_record *ret, struct error *err)
{
	int r;

	if (record->type == PERFDATA_RECORD_FINISHED_ROUND)
		sorter_end_round(&reader->sorter);
	if (record->type == PERFDATA_RECORD_FINISHED_ROUND ||
	    record->type == PERFDATA_RECORD_PADDING)
		return 0;
	r = record_decode(record, &reader->summary->events, ret, err);
	if (r < 0) {
		error_prefix(err, "near byte %" PRIu64, perfdata_input_offset(reader->input));
		return r;
	}
	if (reader->summary->has_info || ret->time_ns == 0 || ret->time_ns == UINT64_MAX)
		return 1;
	return sorter_add(&reader->sorter, record, ret->time_ns) < 0 ? error_oom(err) : 0;
}

int perfdata_reader_next(struct perfdata_reader *reader, struct decoded_record *ret,
			 struct error *err)
{
	for (;;) {
		const struct perf_event_header *record = sorter_take(&reader->sorter);
		int r;

		if (record)
			return record_decode(record, &reader->summary->events, ret, err) ?: 1;
		if (reader->ended)
			break;

		r = next_in_file_order(reader, &record, &reader->failure);
		if (r > 0) {
			r = admit(reader, record, ret, &reader->failure);
			if (r > 0)
				return 1;
			if (r == 0)
				continue;
		}
		reader->ended = true;
		sorter_release_all(&reader->sorter);
	}
	if (err && reader->failure.code < 0)
		*err = reader->failure;
	return reader->failure.code;
}

int perfdata_reader_new(struct perfdata_input *input, struct perfdata_reader **ret,
			struct error *err)
{
	struct perfdata_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return error_oom(err);
	reader->input = input;
	reader->summary = perfdata_input_summary(input);
	*ret = reader;
	return 0;
}

void perfdata_reader_free(struct perfdata_reader *reader)
{
	if (!reader)
		return;
	sorter_done(&reader->sorter);
	ZSTD_freeDStream(reader->zstd);
	free(reader);
}
