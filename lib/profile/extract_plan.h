/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* extract_plan.h: the events and features of one file that is merged from several. */
#pragma once

#include "perfdata/features.h"
#include "perfdata/input.h"

/* Zero-initialise it. */
struct extract_plan {
	struct event_table events;
	struct feature_set features;
	struct segment_info info; /* with the boot and the build ids of the files so far */
	bool from_perfkeep;
};

/*
 * Takes in a file's events and features. Returns 0, with nothing changed, if it cannot share a file
 * with the earlier ones: perf takes one clock, one kernel and one set of tracepoint formats,
 * and we take one description of counters.
 */
int extract_plan_add(struct extract_plan *plan, struct perfdata_input *input, struct error *err);
/* The id of the event in the merged file, or 0 if the plan lacks it. */
uint64_t extract_plan_event_id(const struct extract_plan *plan, const struct recorded_event *event);
void extract_plan_done(struct extract_plan *plan);
