/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* event.h: events as users name them, turned into what perf_event_open() takes. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/cpu_list.h"

/* Far above the 2,000 or so that "*:*" names. */
#define EVENT_LIST_MAX 8192

struct error;
struct event_host;

/* What a count means. */
struct event_measure {
	double scale; /* from a count to the unit */
	char unit[32]; /* empty for plain occurrences */
	bool per_package; /* every CPU of a package reads the same counter */
	bool snapshot; /* a level, not a running total */
};

/* Where the hardware can count an event, as far as a vendor table tells. */
struct event_placement {
	uint32_t counters; /* a bit for each that can; 0 when nothing is known */
	uint32_t other_counters; /* those that can too, under other_config */
	uint64_t other_config;
	bool shared_modes; /* one set of user and kernel flags serves all counters */
	bool one_group; /* the unit starts and stops as a whole, so it cannot take turns */
};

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

	uint32_t pmu_type; /* of the PMU whose counters it takes; 0 if it takes none */
	bool uncore; /* it sees all that a unit does, whichever task or CPU is the cause */
	bool hybrid; /* its PMU is one of several kinds of core */
	bool most_precise; /* modifier P: attr.precise_ip may be lowered until it opens */
	bool weak; /* modifier W: its group may be split */
	bool sample_read; /* modifier S: its group is read with each of the leader's samples */
	bool is_off_cpu; /* a BPF program makes its samples: it is never opened */
	char call_graph[8]; /* from the term of that name, or empty */
	struct event_measure measure;
	struct event_placement placement;
};

static inline bool event_is_core(const struct event *event)
{
	return event->pmu_type && !event->uncore;
}

/* Zero-initialise it. */
struct event_list {
	struct event *events;
	size_t count;
	size_t capacity;
	size_t last_argument; /* index of the first event that the latest text added */
};

/* Appends the events of one -e argument. On failure the list is as it was. */
int event_list_parse(struct event_list *list, const char *text, struct error *err);
/* The same for a host that the caller keeps, to read its PMUs and tables only once. */
int event_list_parse_on(struct event_list *list, struct event_host *host, const char *text,
			struct error *err);
/* Gives the filter to the tracepoints of the latest text. A second filter must hold as well. */
int event_list_set_filter(struct event_list *list, const char *filter, struct error *err);
/* Appends a copy of event, as a group of its own. */
int event_list_add(struct event_list *list, const struct event *event, struct error *err);
void event_list_truncate(struct event_list *list, size_t count);
/* The index after the group that starts at first. Members always follow their leader. */
size_t event_list_group_end(const struct event_list *list, size_t first);
void event_list_done(struct event_list *list);
