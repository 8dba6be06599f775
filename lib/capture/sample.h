/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sample.h: the parts of a sample as the kernel wrote it. They point into the record. */
#pragma once

#include "base/cursor.h"
#include "capture/records.h"

struct sample {
	const struct sample_head *head;
	uint64_t period;
	const uint64_t
		*chain; /* the kernel's frames, then the user's, each after a PERF_CONTEXT_* */
	size_t chain_length;
	const void *raw; /* with its length field and padding */
	size_t raw_size;
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_NONE without user registers */
	const uint64_t *registers;
	const uint8_t *stack;
	size_t stack_size; /* what the kernel could copy */
	size_t stack_room; /* what it set aside for that */
	uint64_t cgroup;
};

static inline void sample_parse_user_state(struct cursor *c, const struct perf_event_attr *attr,
					   struct sample *s)
{
	s->abi = cursor_u64(c);
	if (s->abi != PERF_SAMPLE_REGS_ABI_NONE)
		s->registers = cursor_array(c, __builtin_popcountll(attr->sample_regs_user), 8);
	s->stack_room = cursor_u64(c);
	s->stack = cursor_bytes(c, s->stack_room);
	s->stack_size = s->stack_room ? cursor_u64(c) : 0;
	c->overrun |= s->stack_size > s->stack_room || s->stack_room % 8;
}

/* False if the record is not what the attr asks for. */
static inline bool sample_parse(const struct perf_event_header *record,
				const struct perf_event_attr *attr, struct sample *s)
{
	struct cursor c = cursor_over(record, record->size);

	s->head = cursor_bytes(&c, sizeof(*s->head));
	s->period = attr->sample_type & PERF_SAMPLE_PERIOD ? cursor_u64(&c) : 0;
	s->chain_length = attr->sample_type & PERF_SAMPLE_CALLCHAIN ? cursor_u64(&c) : 0;
	s->chain = cursor_array(&c, s->chain_length, sizeof(*s->chain));
	s->raw = c.next;
	s->raw_size = 0;
	if (attr->sample_type & PERF_SAMPLE_RAW) {
		cursor_bytes(&c, cursor_u32(&c));
		s->raw_size = c.next - (const uint8_t *)s->raw;
	}
	s->abi = PERF_SAMPLE_REGS_ABI_NONE;
	s->stack_room = 0;
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		sample_parse_user_state(&c, attr, s);
	s->cgroup = cursor_u64(&c);
	return !c.overrun && cursor_left(&c) == 0;
}
