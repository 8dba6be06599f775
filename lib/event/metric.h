/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* metric.h: formulas over counts, as the vendor tables define them. */
#pragma once

struct error;
struct event_host;
struct event_list;
struct json_object;

/* A new object that maps each metric's name to its entry. The host must be loaded. */
struct json_object *metric_definitions(const struct event_host *host);

/*
 * Appends the events that a metric needs, in the groups that it wants. *ret describes it for a
 * reader of the counts: name, formula, scale, unit, and for each operand the events to add up.
 */
int metric_resolve(struct event_host *host, struct json_object *definition,
		   struct event_list *events, struct json_object **ret, struct error *err);
