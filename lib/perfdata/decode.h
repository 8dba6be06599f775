/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* decode.h: the fields of a stored record, for any sample_type. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "base/cursor.h"
#include "perfdata/event_table.h"
#include "perfdata/format.h"

/* Records that perf writes and perfkeep only reads. */
enum {
	PERFDATA_RECORD_ATTR = 64, /* the first type that is not the kernel's */
	PERFDATA_RECORD_TRACING_DATA = 66,
	PERFDATA_RECORD_BUILD_ID = 67,
	PERFDATA_RECORD_AUXTRACE = 71,
	PERFDATA_RECORD_EVENT_UPDATE = 78,
	PERFDATA_RECORD_FEATURE = 80,
	PERFDATA_RECORD_COMPRESSED2 = 83, /* has a length, and is padded */
};

/* Pointers borrow from the record. What the record lacks is zero, unless noted. */
struct decoded_record {
	const struct perf_event_header *header;
	const struct recorded_event *event; /* NULL for records that tools write */
	uint64_t time_ns; /* on the file's clock */
	int32_t pid, tid, cpu; /* -1 when absent */
	uint16_t id_offset; /* where in the record the id of its event lies */

	/* The rest is for samples. */
	uint64_t ip;
	uint64_t period; /* the event's fixed period, or 1, when absent */
	uint64_t cgroup_id;
	const uint64_t *callchain; /* leaf first, with PERF_CONTEXT_* markers */
	size_t callchain_length;
	struct cursor raw;
	uint64_t user_regs_abi;
	const uint64_t *user_regs; /* one for each bit of attr.sample_regs_user */
	struct cursor user_stack;
};

/* The record is whole and aligned to 8 bytes. -EBADMSG if its fields do not fit in it. */
int record_decode(const struct perf_event_header *header, struct event_table *events,
		  struct decoded_record *ret, struct error *err);

/* What follows a record's header. */
static inline struct cursor record_body(const struct perf_event_header *header)
{
	return cursor_over(header + 1, header->size - sizeof(*header));
}

static inline bool record_is_compressed(const struct perf_event_header *header)
{
	return header->type == PERFDATA_RECORD_COMPRESSED ||
	       header->type == PERFDATA_RECORD_COMPRESSED2;
}
