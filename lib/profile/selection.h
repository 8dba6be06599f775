/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* selection.h: which recorded samples a question is about. All of its strings are borrowed. */
#pragma once

#include <fnmatch.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "profile/context.h"
#include "profile/wall_time.h"

#define SELECTION_MAX_PIDS 64
/* In place of an event: off-CPU time and the first clock, in the files that have both. */
#define SELECTION_WALL_TIME "wall-time"

/* Start from SELECTION_ALL. What is left NULL or zero does not narrow it. */
struct selection {
	/* Files, "-" being standard input, and directories; without any, a session of the store. */
	char *const *files;
	size_t n_files;
	const char *state_dir; /* as for store_directory() */
	const char *host; /* a pattern */
	const char *session;
	struct time_range range;

	const char *event; /* its modifiers, such as ":u", may be left out */
	int32_t pids[SELECTION_MAX_PIDS];
	size_t n_pids;
	const char *comm; /* a pattern for the name of the thread or of its process */
	const char *unit; /* a pattern; ".service" may be left out */
	const char *cgroup; /* a path, which takes in what lies below it */
	enum context context;
};

#define SELECTION_ALL ((struct selection){ .range = TIME_RANGE_ALL })

static inline bool selection_has_host(const struct selection *selection, const char *host)
{
	return !selection->host || strcmp(selection->host, host) == 0 ||
	       fnmatch(selection->host, host, FNM_CASEFOLD) == 0;
}
