/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* coverage.h: the time that an answer rests on, and what is missing from it. */
#pragma once

#include <stddef.h>

#include "profile/wall_time.h"

#define COVERAGE_MAX_FLAWS 1000

struct json_object;

enum flaw_kind {
	FLAW_GAP, /* nothing was sampled */
	FLAW_LOSS, /* samples were taken and lost */
	FLAW_THROTTLE, /* the kernel held back samples */
	FLAW_DAMAGE, /* a file could not be read to its end */
	FLAW_KINDS,
};

struct flaw {
	enum flaw_kind kind;
	struct time_range time; /* zero if not known */
	uint64_t count; /* of lost samples, or of throttlings */
	char *cause; /* for gaps and damage */
	const char *host; /* borrowed; NULL for damage */
};

/* Zero-initialise it. Times are since the epoch, unless lacks_wall_clock. */
struct coverage {
	bool lacks_wall_clock;
	struct time_range span; /* from the first recorded moment of the range to the last */
	uint64_t recorded_ns; /* the span without the time that no host recorded */
	size_t n_files, n_hosts;
	uint64_t totals[FLAW_KINDS]; /* lost samples; of the other kinds, how many */
	struct flaw *flaws; /* the first COVERAGE_MAX_FLAWS of each kind */
	size_t n_flaws, flaws_capacity;
	size_t listed[FLAW_KINDS];
	struct coverage_edge *edges; /* where recordings begin and end */
	size_t n_edges, edges_capacity;
};

int coverage_add_time(struct coverage *coverage, struct time_range time);
/* Takes back a part of what was added. */
int coverage_remove_time(struct coverage *coverage, struct time_range time);
/* Once all is added: counts once the time that several hosts recorded. */
void coverage_finish(struct coverage *coverage);
/* Copies the cause. Flaws that differ only by following each other closely become one. */
int coverage_add_flaw(struct coverage *coverage, const char *host, enum flaw_kind kind,
		      struct time_range time, uint64_t count, const char *cause);
void coverage_done(struct coverage *coverage);

const char *flaw_kind_name(enum flaw_kind kind);
/* The flaw's host if there are several, or else NULL. */
const char *coverage_flaw_host(const struct coverage *coverage, const struct flaw *flaw);
/* Adds the members start, end, recorded_seconds, files, hosts, lost and flaws. */
void coverage_to_json(const struct coverage *coverage, struct json_object *object);
