/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* features.h: the sections that describe a file's events, host and clock. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "perfdata/format.h"

/* Its records carry its index plus one as their id. */
struct stored_event {
	const char *name;
	struct perf_event_attr attr; /* must describe the samples as they are stored */
};

/* Zero-initialise it. A section is present when its body is not empty. */
struct feature_set {
	struct buffer bodies[PERFDATA_FEATURE_LIMIT];
};

/* Each of these replaces what it had set before. Failure shows in the bodies. */
void feature_set_events(struct feature_set *set, const struct stored_event *events,
			size_t n_events);
/* This host's name, kernel, architecture and CPUs, and perfkeep's version. */
void feature_set_host(struct feature_set *set);
/* Ties the records' CLOCK_MONOTONIC to the wall clock. */
void feature_set_clock(struct feature_set *set, uint64_t wall_ns, uint64_t monotonic_ns);
void feature_set_done(struct feature_set *set);

/* The body, emptied for writing anew. */
struct buffer *feature_set_begin(struct feature_set *set, enum perfdata_feature feature);
/* Appends an attr at the size that files have. */
void buffer_add_attr(struct buffer *out, const struct perf_event_attr *attr);
