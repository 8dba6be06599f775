/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sample_writer.h: a kernel's sample in, a stored sample out. This is the hot path. */
#pragma once

#include "capture/sample.h"
#include "record/context.h"
#include "record/rate_scale.h"
#include "record/stack_gaps.h"

#define MAX_USER_FRAMES 1000

struct event_list;

/* Set the first group, which it borrows, and zero the rest. */
struct sample_writer {
	struct context *context;
	struct tally *tally;
	const struct event_list *events;
	struct unwinder *unwinder; /* if any event copies stacks */
	const char *unit; /* the only one to keep, or NULL */
	bool in_pid_namespace;

	struct rate_scale rate;
	struct stack_gaps gaps;
	const struct sample_head *repeatable; /* the last sample as it was stored, or NULL */
	uint64_t frames[MAX_USER_FRAMES + 1];
};

/* Whether any cgroup that has been seen belongs to the unit. */
bool sample_writer_knows_unit(const struct sample_writer *writer);

/*
 * Stores the sample, or counts why not. Returns false if it has to be tried again once a loader
 * has finished, which happens only if may_wait.
 */
bool sample_writer_write(struct sample_writer *writer, const struct sample *sample, size_t event,
			 bool may_wait);
/*
 * For samples that lie end to end and differ only in time from the one just written. Stores as many
 * as it can by copying that one, and returns their number.
 */
size_t sample_writer_repeat(struct sample_writer *writer, const struct perf_event_header *first,
			    size_t count);
