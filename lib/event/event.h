/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* event.h: events as users name them, turned into what perf_event_open() takes. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/cpu_list.h"

struct error;

struct event {
	char *name; /* as perf prints it */
	/*
	 * Only what the text selects: type, configs, exclude_* and the like, and a period or
	 * frequency if a term gave one. Whoever opens the event sets the rest.
	 */
	struct perf_event_attr attr;
	bool privilege_given; /* a modifier chose among user, kernel and hypervisor */
	struct cpu_list cpus; /* where its PMU works; empty for everywhere */
	size_t leader; /* index of its group's first event; its own when alone */
	char *filter; /* for PERF_EVENT_IOC_SET_FILTER, or NULL */
};

/* Zero-initialise it. */
struct event_list {
	struct event *events;
	size_t count;
	size_t capacity;
};

/* Appends the events of one -e argument. On failure the list is as it was. */
int event_list_parse(struct event_list *list, const char *text, struct error *err);
void event_list_done(struct event_list *list);
