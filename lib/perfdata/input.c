/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/input.h"

#include <byteswap.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "perfdata/decode.h"
#include "perfdata/record_window.h"

#define PIPED_HEADER_BYTES offsetof(struct perfdata_header, attr_size)
#define MAX_ATTR_BYTES 4096
#define EVENT_UPDATE_NAME 2
/* A first commit holds a few compressed records at most. */
#define FIRST_COMMIT_MAX_RECORDS 4096

struct perfdata_input {
	int fd;
	bool seekable;
	struct perfdata_summary summary;
	struct perfdata_section sections[PERFDATA_FEATURE_LIMIT];
	struct buffer piped_features; /* which the sections point into, for piped data */

	uint64_t read_offset; /* of the byte after those in the window */
	uint64_t data_end;
	uint64_t record_offset;
	const struct perf_event_header *held; /* read ahead, at the end of a piped preamble */
	struct record_window window;
};

static bool section_fits(struct perfdata_section section, uint64_t file_bytes)
{
	return section.offset <= file_bytes && section.size <= file_bytes - section.offset;
}

static int read_section(struct perfdata_input *input, struct perfdata_section section,
			const char *what, struct buffer *out, struct error *err)
{
	void *room;
	int r;

	if (!section_fits(section, input->summary.file_bytes))
		return error_say(err, -EBADMSG, "its %s lies past the end of the file", what);
	if (section.size > PERFDATA_MAX_FEATURE_BYTES)
		return error_say(err, -EFBIG, "its %s is larger than %" PRIu64 " MiB", what,
				 PERFDATA_MAX_FEATURE_BYTES / MIB);
	room = buffer_reserve(out, section.size + 1);
	if (!room)
		return error_oom(err);
	r = file_pread_all(input->fd, room, section.size, section.offset);
	if (r < 0)
		return error_set(err, r, "cannot read its %s", what);
	out->size += section.size;
	return 0;
}

/* Returns the number of bytes that came, 0 at the end. */
static int fill_window(struct perfdata_input *input, struct error *err)
{
	struct record_window *window = &input->window;
	size_t room = record_window_make_room(window);
	ssize_t n;

	/* Many files are opened for their headers alone. */
	if (input->read_offset == 0)
		room = sizeof(struct perfdata_header);
	if (input->seekable)
		n = TEMP_FAILURE_RETRY(pread(input->fd, window->bytes + window->end, room,
					     (off_t)input->read_offset));
	else
		n = TEMP_FAILURE_RETRY(read(input->fd, window->bytes + window->end, room));
	if (n < 0)
		return error_errno(err, "cannot read it");
	window->end += n;
	input->read_offset += n;
	return (int)n;
}

static uint64_t next_offset(const struct perfdata_input *input)
{
	return input->read_offset - record_window_waiting(&input->window);
}

static void seek_to(struct perfdata_input *input, uint64_t offset)
{
	input->window.start = input->window.end = 0;
	input->read_offset = input->record_offset = offset;
}

static int report_cut(const struct perfdata_input *input, struct error *err)
{
	return error_say(err, -ENODATA, "it is cut short or was not finished, at byte %" PRIu64,
			 input->record_offset);
}

/* Steps over bytes that belong to no record, keeping them in out unless that is NULL. */
static int take_bytes(struct perfdata_input *input, uint64_t size, struct buffer *out,
		      struct error *err)
{
	struct record_window *window = &input->window;

	for (;;) {
		size_t piece = MIN(size, record_window_waiting(window));
		int r;

		if (out)
			buffer_add(out, window->bytes + window->start, piece);
		window->start += piece;
		size -= piece;
		if (size == 0)
			return out && out->failed ? error_oom(err) : 0;
		r = fill_window(input, err);
		if (r <= 0)
			return r ?: report_cut(input, err);
	}
}

static int next_record(struct perfdata_input *input, const struct perf_event_header **ret,
		       struct error *err)
{
	input->record_offset = next_offset(input);
	if (input->record_offset >= input->data_end)
		return input->summary.cut ? report_cut(input, err) : 0;

	for (;;) {
		int r = record_window_next(&input->window, ret);

		if (r < 0)
			return error_say(err, r, "the record at byte %" PRIu64 " is damaged",
					 input->record_offset);
		if (r > 0)
			return 1;
		r = fill_window(input, err);
		if (r < 0)
			return r;
		if (r == 0 && input->summary.piped && record_window_waiting(&input->window) == 0)
			return 0;
		if (r == 0)
			return report_cut(input, err);
	}
}

static int add_piped_event(struct perfdata_input *input, struct cursor body, struct error *err)
{
	struct cursor peek = body;
	const void *attr;
	uint32_t size;

	cursor_u32(&peek);
	size = cursor_u32(&peek);
	attr = cursor_bytes(&body, size);
	if (size < PERF_ATTR_SIZE_VER0 || !attr)
		return error_say(err, -EBADMSG, "the description of an event is damaged");
	return event_table_add(&input->summary.events, cursor_over(attr, size), body, err);
}

static int begin_piped_feature(struct perfdata_input *input, uint64_t feature, uint64_t size,
			       struct error *err)
{
	if (size > PERFDATA_MAX_FEATURE_BYTES - input->piped_features.size)
		return error_say(err, -EFBIG, "its features are larger than %" PRIu64 " MiB",
				 PERFDATA_MAX_FEATURE_BYTES / MIB);
	if (feature < PERFDATA_FEATURE_LIMIT)
		input->sections[feature] =
			(struct perfdata_section){ input->piped_features.size, size };
	return 0;
}

static int add_piped_feature(struct perfdata_input *input, struct cursor body, struct error *err)
{
	uint64_t feature = cursor_u64(&body);
	int r = begin_piped_feature(input, feature, cursor_left(&body), err);

	if (r < 0)
		return r;
	buffer_add(&input->piped_features, body.next, cursor_left(&body));
	return input->piped_features.failed ? error_oom(err) : 0;
}

static int add_piped_tracing_data(struct perfdata_input *input, struct cursor body,
				  struct error *err)
{
	uint32_t size = cursor_u32(&body);
	int r = begin_piped_feature(input, PERFDATA_FEATURE_TRACING_DATA, size, err);

	if (r == 0)
		r = take_bytes(input, size, &input->piped_features, err);
	if (r < 0)
		input->sections[PERFDATA_FEATURE_TRACING_DATA].size = 0;
	return r;
}

static int update_piped_event(struct perfdata_input *input, struct cursor body, struct error *err)
{
	uint64_t type = cursor_u64(&body);
	struct recorded_event *event = event_table_find(&input->summary.events, cursor_u64(&body));

	if (event && type == EVENT_UPDATE_NAME &&
	    recorded_event_rename(event, (const char *)body.next, cursor_left(&body)) < 0)
		return error_oom(err);
	return 0;
}

/* Takes in what piped data has in place of a header. Returns 1 for any other record. */
static int absorb_piped(struct perfdata_input *input, const struct perf_event_header *record,
			struct error *err)
{
	switch (record->type) {
	case PERFDATA_RECORD_ATTR:
		return add_piped_event(input, record_body(record), err);
	case PERFDATA_RECORD_FEATURE:
		return add_piped_feature(input, record_body(record), err);
	case PERFDATA_RECORD_TRACING_DATA:
		return add_piped_tracing_data(input, record_body(record), err);
	case PERFDATA_RECORD_EVENT_UPDATE:
		return update_piped_event(input, record_body(record), err);
	default:
		return 1;
	}
}

int perfdata_input_next(struct perfdata_input *input, const struct perf_event_header **ret,
			struct error *err)
{
	const struct perf_event_header *record = take_ptr(input->held);
	int r = record != NULL;

	while (r == 0) {
		r = next_record(input, &record, err);
		if (r <= 0)
			return r;
		if (record->type == PERFDATA_RECORD_AUXTRACE) {
			/* A hardware trace follows, outside the record's size. */
			struct cursor body = record_body(record);

			r = take_bytes(input, cursor_u64(&body), NULL, err);
		} else if (input->summary.piped) {
			r = absorb_piped(input, record, err);
		}
	}
	if (r > 0)
		*ret = record;
	return r;
}

static int read_events(struct perfdata_input *input, struct error *err)
{
	const struct perfdata_header *header = &input->summary.header;
	_cleanup_(buffer_done) struct buffer attrs = {}, ids = {};
	struct perfdata_section id_section;
	size_t attr_size = header->attr_size - sizeof(id_section);
	int r;

	if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(id_section) ||
	    header->attr_size > MAX_ATTR_BYTES || header->attrs.size < header->attr_size)
		return error_say(err, -EBADMSG, "its header describes no event");
	r = read_section(input, header->attrs, "list of events", &attrs, err);

	for (size_t at = 0; r == 0 && at + header->attr_size <= attrs.size;
	     at += header->attr_size) {
		memcpy(&id_section, attrs.data + at + attr_size, sizeof(id_section));
		ids.size = 0;
		r = read_section(input, id_section, "list of event ids", &ids, err);
		if (r == 0)
			r = event_table_add(&input->summary.events,
					    cursor_over(attrs.data + at, attr_size),
					    cursor_over(ids.data, ids.size), err);
	}
	return r;
}

/* Keeps no section unless all of them lie in the file. */
static bool read_feature_table(struct perfdata_input *input, uint64_t offset)
{
	const struct perfdata_summary *summary = &input->summary;
	struct perfdata_section table[PERFDATA_FEATURE_LIMIT];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(summary->header.features); i++)
		count += __builtin_popcountll(summary->header.features[i]);
	if (file_pread_all(input->fd, table, count * sizeof(*table), offset) < 0)
		return false;
	for (size_t i = 0; i < count; i++)
		if (table[i].offset == 0 || !section_fits(table[i], summary->file_bytes))
			return false;
	for (size_t bit = 0, i = 0; i < count; bit++)
		if (summary->header.features[bit / 64] >> (bit % 64) & 1)
			input->sections[bit] = table[i++];
	return true;
}

/* Each commit of ours ends with padding whose body is a feature table. */
static void read_first_commit_table(struct perfdata_input *input)
{
	const struct perf_event_header *record;

	seek_to(input, input->summary.header.data.offset);
	for (int i = 0; i < FIRST_COMMIT_MAX_RECORDS && next_record(input, &record, NULL) > 0; i++)
		if (record->type == PERFDATA_RECORD_PADDING &&
		    read_feature_table(input, input->record_offset + sizeof(*record)))
			return;
}

static int open_file_form(struct perfdata_input *input, struct error *err)
{
	struct perfdata_summary *summary = &input->summary;
	struct perfdata_header *header = &summary->header;
	struct stat st;
	int r;

	if (!input->seekable)
		return error_say(
			err, -ESPIPE,
			"it comes through a pipe, but was written as a file: give its name");
	if (header->size != sizeof(*header) || input->window.end < sizeof(*header))
		return error_say(err, -EBADMSG, "its header is damaged or cut short");
	memcpy(header, input->window.bytes, sizeof(*header));
	/* After the header, so that a growing file is as long as that header says. */
	if (fstat(input->fd, &st) < 0)
		return error_errno(err, "cannot read it");
	summary->file_bytes = st.st_size;
	if (header->data.offset < sizeof(*header) || header->data.offset > summary->file_bytes)
		return error_say(err, -EBADMSG, "its header puts the records outside the file");
	r = read_events(input, err);
	if (r < 0)
		return r;

	/* perf leaves the size at zero until it exits in good order. */
	summary->cut = header->data.size == 0 || !section_fits(header->data, summary->file_bytes);
	input->data_end =
		summary->cut ? summary->file_bytes : header->data.offset + header->data.size;
	if (summary->cut || !read_feature_table(input, input->data_end)) {
		summary->cut = true;
		read_first_commit_table(input);
	}
	seek_to(input, header->data.offset);
	return 0;
}

static int open_piped_form(struct perfdata_input *input, struct error *err)
{
	const struct perf_event_header *record;
	int r;

	input->summary.piped = true;
	input->data_end = UINT64_MAX;
	input->window.start = PIPED_HEADER_BYTES;
	do
		r = perfdata_input_next(input, &record, err);
	while (r > 0 && record->type >= PERFDATA_RECORD_ATTR && !record_is_compressed(record));
	if (r > 0)
		input->held = record;
	if (r >= 0 && input->summary.events.count == 0)
		return error_say(err, -EBADMSG, "it describes no event");
	return MIN(r, 0);
}

static int read_header(struct perfdata_input *input, struct error *err)
{
	struct perfdata_header *header = &input->summary.header;
	int r = 1;

	while (r > 0 && input->window.end < sizeof(*header))
		r = fill_window(input, err);
	if (r < 0)
		return r;
	if (input->window.end == 0)
		return error_say(err, -EBADMSG, "it is empty");
	memcpy(header, input->window.bytes, PIPED_HEADER_BYTES);
	if (header->magic == bswap_64(PERFDATA_MAGIC))
		return error_say(err, -EPROTONOSUPPORT,
				 "it was written on a machine of the other byte order");
	if (header->magic != PERFDATA_MAGIC)
		return error_say(err, -EBADMSG, "it is not a perf.data file");
	if (header->size == PIPED_HEADER_BYTES && input->window.end >= PIPED_HEADER_BYTES)
		return open_piped_form(input, err);
	return open_file_form(input, err);
}

int perfdata_input_feature(struct perfdata_input *input, unsigned feature, struct buffer *out,
			   struct error *err)
{
	struct perfdata_section section = input->sections[feature];

	if (section.size == 0)
		return 0;
	if (!input->summary.piped)
		return read_section(input, section, "feature section", out, err) ?: 1;
	buffer_add(out, input->piped_features.data + section.offset, section.size);
	return out->failed ? error_oom(err) : 1;
}

static void read_clock(struct perfdata_summary *summary, struct cursor body)
{
	uint64_t wall_ns;

	cursor_bytes(&body, 2 * sizeof(uint32_t)); /* a version and the clock's id */
	wall_ns = cursor_u64(&body);
	summary->wall_offset_ns = wall_ns - cursor_u64(&body);
	summary->has_wall_clock = !body.overrun;
}

static int read_known_features(struct perfdata_input *input, struct error *err)
{
	_cleanup_(buffer_done) struct buffer names = {}, clock = {}, info = {};
	struct perfdata_summary *summary = &input->summary;
	int r = perfdata_input_feature(input, PERFDATA_FEATURE_EVENT_DESC, &names, err);

	if (r > 0)
		r = event_table_describe(&summary->events, cursor_over(names.data, names.size),
					 err);
	if (r < 0)
		return r;

	r = perfdata_input_feature(input, PERFDATA_FEATURE_CLOCK_DATA, &clock, err);
	if (r < 0)
		return r;
	if (r > 0)
		read_clock(summary, cursor_over(clock.data, clock.size));

	r = perfdata_input_feature(input, PERFDATA_FEATURE_SEGMENT_INFO, &info, err);
	if (r <= 0)
		return r;
	summary->has_info = true;
	return segment_info_decode(info.data, info.size, &summary->info, err);
}

int perfdata_input_new(int fd, struct perfdata_input **ret, struct error *err)
{
	_cleanup_(perfdata_input_freep) struct perfdata_input *input = calloc(1, sizeof(*input));
	struct stat st;
	int r;

	if (!input)
		return error_oom(err);
	if (fstat(fd, &st) < 0)
		return error_errno(err, "cannot read it");
	input->fd = fd;
	input->seekable = S_ISREG(st.st_mode);
	input->summary.file_bytes = input->seekable ? st.st_size : 0;

	r = read_header(input, err);
	if (r == 0)
		r = read_known_features(input, err);
	if (r < 0)
		return r;
	*ret = take_ptr(input);
	return 0;
}

struct perfdata_summary *perfdata_input_summary(struct perfdata_input *input)
{
	return &input->summary;
}

uint64_t perfdata_input_offset(const struct perfdata_input *input)
{
	return input->record_offset;
}

void perfdata_input_free(struct perfdata_input *input)
{
	if (!input)
		return;
	event_table_done(&input->summary.events);
	segment_info_done(&input->summary.info);
	buffer_done(&input->piped_features);
	free(input);
}

const char *perfdata_input_text(struct perfdata_input *input, unsigned feature, struct buffer *body)
{
	struct cursor c;

	if (perfdata_input_feature(input, feature, body, NULL) <= 0)
		return NULL;
	c = cursor_over(body->data, body->size);
	cursor_u32(&c); /* the padded length */
	return cursor_string(&c);
}
