/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "perfdata/decode.h"

#include <inttypes.h>

#include "base/error.h"
#include "perfdata/format.h"

#define BRANCH_HAS_COUNTERS (1U << 19) /* PERF_SAMPLE_BRANCH_COUNTERS, of Linux 6.8 */

#define FIELDS_BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define FIELDS_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)
#define TRAILER_FIELDS                                                           \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | FIELDS_AFTER_ID | \
	 PERF_SAMPLE_IDENTIFIER)

static size_t words_size(uint64_t fields)
{
	return __builtin_popcountll(fields) * sizeof(uint64_t);
}

static void skip_words(struct cursor *c, uint64_t fields)
{
	if (fields)
		cursor_bytes(c, words_size(fields));
}

/* All events of a file agree on this place. 0 if the record has no id. */
static size_t locate_id(const struct perf_event_header *header, const struct perf_event_attr *attr)
{
	uint64_t type = attr->sample_type;
	bool at_edge = type & PERF_SAMPLE_IDENTIFIER;
	size_t inset;

	if (!at_edge && !(type & PERF_SAMPLE_ID))
		return 0;
	if (header->type != PERF_RECORD_SAMPLE && !attr->sample_id_all)
		return 0;
	inset = at_edge ? 0 :
			  words_size(type & (header->type == PERF_RECORD_SAMPLE ? FIELDS_BEFORE_ID :
										  FIELDS_AFTER_ID));
	if (sizeof(*header) + inset + sizeof(uint64_t) > header->size)
		return 0;
	return header->type == PERF_RECORD_SAMPLE ? sizeof(*header) + inset :
						    header->size - inset - sizeof(uint64_t);
}

static void read_task_and_time(struct cursor *c, uint64_t type, struct decoded_record *record)
{
	if (type & PERF_SAMPLE_TID) {
		record->pid = (int32_t)cursor_u32(c);
		record->tid = (int32_t)cursor_u32(c);
	}
	if (type & PERF_SAMPLE_TIME)
		record->time_ns = cursor_u64(c);
	skip_words(c, type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	if (type & PERF_SAMPLE_CPU) {
		record->cpu = (int32_t)cursor_u32(c);
		cursor_u32(c);
	}
}

static void skip_counter_values(struct cursor *c, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(c) : 1;

	skip_words(c, format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
	cursor_array(c, count,
		     sizeof(uint64_t) + words_size(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)));
}

static void skip_branches(struct cursor *c, uint64_t branch_type)
{
	uint64_t count = cursor_u64(c);

	skip_words(c, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	cursor_array(c, count,
		     sizeof(struct perf_branch_entry) +
			     words_size(branch_type & BRANCH_HAS_COUNTERS));
}

static struct cursor read_span(struct cursor *c, uint64_t size)
{
	const void *bytes = cursor_bytes(c, size);

	return bytes ? cursor_over(bytes, size) : (struct cursor){};
}

static void read_user_state(struct cursor *c, const struct perf_event_attr *attr,
			    struct decoded_record *record)
{
	if (attr->sample_type & PERF_SAMPLE_REGS_USER) {
		record->user_regs_abi = cursor_u64(c);
		if (record->user_regs_abi)
			record->user_regs = cursor_bytes(c, words_size(attr->sample_regs_user));
	}
	if (attr->sample_type & PERF_SAMPLE_STACK_USER) {
		struct cursor copy = read_span(c, cursor_u64(c));

		if (cursor_left(&copy) > 0) {
			uint64_t used = cursor_u64(c);

			record->user_stack = cursor_over(copy.next, MIN(used, cursor_left(&copy)));
		}
	}
}

static bool read_sample(const struct perf_event_attr *attr, struct decoded_record *record)
{
	struct cursor body = record_body(record->header), *c = &body;
	uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_IDENTIFIER)
		cursor_u64(c);
	if (type & PERF_SAMPLE_IP)
		record->ip = cursor_u64(c);
	read_task_and_time(c, type, record);
	if (type & PERF_SAMPLE_PERIOD)
		record->period = cursor_u64(c);
	else
		record->period = attr->freq ? 1 : attr->sample_period ?: 1;
	if (type & PERF_SAMPLE_READ)
		skip_counter_values(c, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		record->callchain_length = cursor_u64(c);
		record->callchain = cursor_array(c, record->callchain_length, sizeof(uint64_t));
	}
	if (type & PERF_SAMPLE_RAW) {
		uint32_t size = cursor_u32(c);

		record->raw = read_span(c, size);
		cursor_bytes(c, (sizeof(size) - size) % sizeof(uint64_t));
	}
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(c, attr->branch_sample_type);
	read_user_state(c, attr, record);
	if (type & PERF_SAMPLE_WEIGHT_TYPE)
		cursor_u64(c);
	skip_words(c, type & (PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION));
	if ((type & PERF_SAMPLE_REGS_INTR) && cursor_u64(c))
		skip_words(c, attr->sample_regs_intr);
	skip_words(c, type & PERF_SAMPLE_PHYS_ADDR);
	if (type & PERF_SAMPLE_CGROUP)
		record->cgroup_id = cursor_u64(c);
	return !c->overrun;
}

/* Records other than samples end with a few of a sample's fields. */
static bool read_trailer(const struct perf_event_attr *attr, struct decoded_record *record)
{
	struct cursor body = record_body(record->header);
	uint64_t type = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;

	if (words_size(type) > cursor_left(&body))
		return false;
	cursor_bytes(&body, cursor_left(&body) - words_size(type));
	read_task_and_time(&body, type, record);
	return true;
}

int record_decode(const struct perf_event_header *header, struct event_table *events,
		  struct decoded_record *ret, struct error *err)
{
	bool is_sample = header->type == PERF_RECORD_SAMPLE;
	const struct recorded_event *event;

	*ret = (struct decoded_record){ .header = header, .pid = -1, .tid = -1, .cpu = -1 };
	if (header->type >= PERFDATA_RECORD_ATTR)
		return 0;
	if (events->count == 0)
		return error_say(err, -EBADMSG, "it has records but describes no event");

	event = events->events[0];
	ret->id_offset = locate_id(header, &event->attr);
	if (ret->id_offset && events->count > 1) {
		uint64_t id;

		memcpy(&id, (const char *)header + ret->id_offset, sizeof(id));
		event = event_table_find(events, id);
		if (!event && is_sample && id != 0)
			return error_say(err, -EBADMSG,
					 "a sample has the unknown event id %" PRIu64, id);
		/* What perf makes up by itself has id 0 and the first event's layout. */
		event = event ?: events->events[0];
	}
	ret->event = event;

	if (is_sample ? read_sample(&event->attr, ret) : read_trailer(&event->attr, ret))
		return 0;
	return error_say(err, -EBADMSG, "a record of type %u is too short for its fields",
			 header->type);
}
