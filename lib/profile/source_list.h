/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* source_list.h: the files that can hold a selection's samples, chosen without opening any. */
#pragma once

#include "profile/interner.h"
#include "profile/selection.h"
#include "store/layout.h"

/* Taken when several sessions hold the range and none is asked for. */
#define PREFERRED_SESSION "default"

struct error;
struct segment_place;
struct stat;

struct source {
	char *path;
	uint64_t size_bytes;
	uint64_t modified_ns;
	size_t index; /* in the order of finding */
	bool is_in_series; /* found with all of its session, so that a hole before it is a gap */

	/* What the path tells, as in struct segment_place, or NULL. Equal ones have one address. */
	const char *origin, *host, *session, *symbols;
	uint64_t start_ns;
};

struct source_list {
	struct source *sources; /* files as given; segments by host, then as they were written */
	size_t count, capacity;
	struct session_name session; /* empty for files; of the first host, if they differ */
	bool other_sessions; /* hold the range too, and were passed over for the preferred one */
	char *following; /* the segment after the last, which knows why there was a gap, or NULL */
	struct interner names; /* that the sources borrow */
};

/*
 * -ENODATA if the range lies before or after all segments; within a gap, the list is empty. The
 * caller releases *ret with source_list_done().
 */
int source_list_init(const struct selection *selection, struct source_list *ret, struct error *err);
void source_list_done(struct source_list *list);
/* place may be NULL. */
int source_list_add(struct source_list *list, const char *path, const struct stat *st,
		    const struct segment_place *place, struct error *err);

/* Puts the sessions of the store, and the time that each spans, into the error's remedy. */
void store_describe_history(const char *state_dir, struct error *err);
