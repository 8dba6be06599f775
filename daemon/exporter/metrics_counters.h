/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * metrics_counters.h: what sessions count with --count and --metric, kept up to date from the
 * store. Each reading is added once, however often it is scraped. Not thread-safe.
 */
#pragma once

#include <stdio.h>

#include "base/json.h"

/* Zero-initialise it. */
struct metrics_counters {
	struct json_object *sessions; /* by name: read_ns, and series by a key of name and socket */
	uint64_t due_ns; /* CLOCK_MONOTONIC: the store is not read again before */
};

/* sessions is the array from the recorder's status, or NULL if it gave none. */
void metrics_counters_print(struct metrics_counters *counters, const char *store,
			    struct json_object *sessions, FILE *out);
void metrics_counters_done(struct metrics_counters *counters);
