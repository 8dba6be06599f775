/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* catalog.h: every event and metric that a host or a table can name. */
#pragma once

#include <stdbool.h>

struct error;
struct event;
struct event_host;
struct json_object;

struct catalog_query {
	/*
	 * A glob, or without wildcards a part of a name, or a PMU's or a kind's name. Tracepoints
	 * are many, so they are left out when it is NULL.
	 */
	const char *pattern;
	/* Whether the kernel has a generic hardware event. NULL takes the table's word alone. */
	bool (*probe)(const struct event *event);
};

/*
 * Arrays of objects. Events have pmu, name, kind, config and available, and where they are known
 * description, unit, counters, fields and why_unavailable.
 */
int catalog_events(struct event_host *host, const struct catalog_query *query,
		   struct json_object **ret, struct error *err);
/* Those whose events exist: name, group, formula, unit, description. */
int catalog_metrics(struct event_host *host, const struct catalog_query *query,
		    struct json_object **ret, struct error *err);
