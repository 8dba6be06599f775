/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* ranking.h: a profile as a list of functions, processes or the like, the hottest first. */
#pragma once

#include "profile/profile.h"

enum rank_by {
	RANK_BY_FUNCTION,
	RANK_BY_LINE,
	RANK_BY_LIBRARY,
	RANK_BY_PROCESS,
	RANK_BY_THREAD,
	RANK_BY_COMM,
	RANK_BY_UNIT,
	RANK_BY_CONTAINER,
	RANK_BY_CGROUP,
	RANK_BY_CPU,
	RANK_BY_CONTEXT,
	RANK_BY_HOST,
	RANK_BY_KINDS,
};

struct rank_kind {
	const char *name;
	const char *qualifier; /* what tells rows of one name apart, or NULL */
	/* That the profile must keep; with PROFILE_STACK, totals differ from self. */
	unsigned details;
};

extern const struct rank_kind rank_kinds[RANK_BY_KINDS];

/* Its names are the frame table's, so that rows of two profiles compare by address. */
struct rank_row {
	const char *name, *qualifier;
	const char *host; /* with a pid or a tid, which means nothing without one; else NULL */
	struct amount self;
	struct amount total; /* of the samples with it anywhere on the stack */
};

/* Set by, and zero the rest. */
struct ranking {
	enum rank_by by;
	struct rank_row *rows; /* once it is finished */
	size_t count;

	struct frame_table *frames;
	struct interner counted_rows;
	struct counted_row **frame_rows; /* by frame */
	size_t n_frame_rows, frame_rows_capacity;
	size_t n_entries; /* counted so far */
};

/* With this in its profile, memory follows the rows and not the stacks. */
struct profile_sink ranking_sink(struct ranking *ranking);
/* Adds the entries that the profile still has, and sorts by self, then by total. -ENOMEM. */
int ranking_finish(struct ranking *ranking, const struct profile *profile);
void ranking_sort_by_total(struct ranking *ranking);
void ranking_done(struct ranking *ranking);

/* One row of two rankings, in periods a second. Before is at index 0, after at 1. */
struct rank_change {
	const char *name, *qualifier;
	double self[2], total[2];
};

/* Gives an array for the caller to free, the greatest change in self, or in total, first. */
int ranking_compare(const struct ranking rankings[2], const double seconds[2], bool by_total,
		    struct rank_change **ret, size_t *ret_count);
