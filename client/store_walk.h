/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* store_walk.h: visits the segments that a command line names, without the daemon's help. */
#pragma once

#include "daemon_arguments.h"
#include "store/layout.h"

#define STATE_DIR_HELP "  --state-dir DIR  the store, if not $PERFKEEP_STATE_DIR or the daemon's\n"

struct stored_segment {
	const char *store; /* NULL in a bucket's copy */
	const char *session;
	const struct segment_name *name;
	const char *path;
};

typedef void segment_visitor(void *context, const struct stored_segment *segment);

/* Session by session, the oldest first. */
int store_walk(const struct daemon_arguments *arguments, segment_visitor *visit, void *context,
	       struct error *err);
