/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* metrics.h: the page that Prometheus scrapes. Not thread-safe. */
#pragma once

#include "base/error.h"
#include "metrics_counters.h"

/* Set the first four, which it borrows, and zero the rest. */
struct metrics {
	const char *store;
	const char *socket; /* the recorder's; NULL for the one that the store tells of */
	/* An array with export_status_of() each destination, to own. It must wait for none. */
	struct json_object *(*describe_destinations)(void *context);
	void *context;

	struct metrics_counters counters;
	int recorder_failure; /* as last logged */
};

void metrics_print(struct metrics *metrics, FILE *out);
void metrics_done(struct metrics *metrics);
