/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* unsent.h: the segments that a destination has yet to get. It blocks on the disk. */
#pragma once

#include "export/ledger.h"

struct unsent_segment {
	struct session_name session;
	struct segment_name name;
	uint64_t size_bytes;
	uint64_t end_ns; /* since the epoch */
	uint64_t turn_ns; /* its start, or that of an earlier one if the clock stepped back */
};

/* Zero-initialise it. The oldest come first, and those of one session are in its order. */
struct unsent {
	struct unsent_segment *segments;
	size_t count, capacity;
};

/* Call unsent_done() whatever the result. */
int unsent_list(struct unsent *unsent, const struct ledger *ledger, int store_fd);
void unsent_done(struct unsent *unsent);
