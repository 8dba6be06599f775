/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* plan.h: turns a recording's options into complete attrs and ring sizes. */
#pragma once

#include "base/macros.h"
#include "capture/ring_set.h"
#include "event/counter_plan.h"
#include "perfdata/features.h"
#include "record/options.h"

#define PLAN_MAX_NOTES 8

struct target;

/* Zero-initialise it. */
struct plan {
	struct event_list events;
	struct counter_plan counters;
	struct stored_event
		*stored; /* the events, then the counters, as their samples are written */
	enum call_graph call_graph; /* never auto, once the attrs are complete */
	uint64_t frequency_hz; /* of the first event that has one, or 0 */
	/* Where the recording is less than was asked for. */
	char notes[PLAN_MAX_NOTES][192];
	size_t n_notes;
};

/* Parses the events and sets their rates. It opens none, so it also serves to check options. */
int plan_events(struct plan *plan, const struct recording_options *options, struct error *err);
struct ring_set_config plan_rings(const struct plan *plan, const struct recording_options *options,
				  const struct target *target);
/* Fits the attrs to the rings that could be had, and to what the kernel allows this process. */
int plan_complete(struct plan *plan, const struct recording_options *options,
		  const struct target *target, const struct ring_set *rings,
		  const struct perf_opener *opener, struct error *err);

/* The least time in which a sample ring can fill, or 0 if that depends on the workload. */
uint64_t plan_ring_span_ns(const struct plan *plan, const struct ring_set *rings);

void plan_note(struct plan *plan, const char *format, ...) _printf_(2, 3);
bool plan_samples_kernel(const struct plan *plan);
void plan_done(struct plan *plan);
