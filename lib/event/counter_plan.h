/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* counter_plan.h: what a recording counts, in groups that fit the counters. */
#pragma once

#include "event/event.h"

/* More than any unit has counters. */
#define COUNTER_GROUP_MAX 64

struct json_object;

/* Zero-initialise it. */
struct counter_plan {
	struct event_list events; /* each only once, however often it was asked for */
	struct json_object *metrics; /* an array of what metric_resolve() gives, or NULL */
};

/* For --count. After a failure of either, the plan is fit only for counter_plan_done(). */
int counter_plan_add_events(struct counter_plan *plan, struct event_host *host, const char *text,
			    struct error *err);
/* For --metric: names of metrics or of their groups, separated by commas. */
int counter_plan_add_metrics(struct counter_plan *plan, struct event_host *host, const char *names,
			     struct error *err);
void counter_plan_done(struct counter_plan *plan);
