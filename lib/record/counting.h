/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* counting.h: the part of a recording that reads counters and stores them. Not thread-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "capture/counter_set.h"
#include "perfdata/features.h"

struct counter_plan;
struct event;
struct plan;
struct recording_options;
struct recording_setup;
struct segmenter;
struct target;

/* Zero-initialise it. It stays idle if the plan has no counters. Times are perf_clock.h's. */
struct counting {
	struct counter_set *set;
	struct segmenter *segmenter;
	size_t first_id; /* that the stored samples of the first counter carry */
	uint64_t interval_ns;
	uint64_t due_ns; /* 0 while it is not running */
};

/* From --count and --metric. It opens nothing. */
int counting_plan(struct counter_plan *counters, const struct recording_options *options,
		  bool user_only, struct error *err);
/* How an event's counts are stored. It borrows the name. */
struct stored_event counting_stored_event(const struct event *event);

/* Borrows all of these. Gives the segmenter the section that describes the counts. */
int counting_open(struct counting *c, const struct recording_setup *setup, struct plan *plan,
		  const struct target *target, struct segmenter *segmenter, struct error *err);
void counting_done(struct counting *c);

void counting_enable(struct counting *c, bool enable);
/* Stores what has been counted since the last time. */
void counting_store(struct counting *c);
/* Does so if it is due, and the segmenter has had all records up to now. */
void counting_tick(struct counting *c, uint64_t now_ns);

static inline uint64_t counting_deadline_ns(const struct counting *c)
{
	return c->due_ns ?: UINT64_MAX;
}
