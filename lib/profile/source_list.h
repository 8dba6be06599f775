/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* source_list.h: the files that can hold a selection's samples, chosen without opening any. */
#pragma once

#include "profile/selection.h"
#include "store/layout.h"

/* Taken when several sessions hold the range and none is asked for. */
#define PREFERRED_SESSION "default"

struct error;

struct source {
	char *path;
	uint64_t size_bytes;
	uint64_t modified_ns;
};

struct source_list {
	struct source *sources; /* segments in the order they were written, files as given */
	size_t count, capacity;
	struct session_name session; /* empty for files */
	bool other_sessions; /* hold the range too, and were passed over for the preferred one */
	char *following; /* the segment after the last, which knows why there was a gap, or NULL */
};

/*
 * -ENODATA if the range lies before or after all segments; within a gap, the list is empty. The
 * caller releases *ret with source_list_done().
 */
int source_list_init(const struct selection *selection, struct source_list *ret, struct error *err);
void source_list_done(struct source_list *list);

/* Puts the sessions of the store, and the time that each spans, into the error's remedy. */
void store_describe_history(const char *state_dir, struct error *err);
