/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* counter_set.h: events that are counted and read, not sampled. Not thread-safe. */
#pragma once

#include "base/cleanup.h"
#include "capture/sampler.h"

struct counter_set;

/* All of it is borrowed for the set's life. */
struct counter_set_config {
	const struct perf_opener *opener;
	const char *root; /* holds sys/ */
	struct event_list *events; /* a group that the kernel finds too big is split here */
	/* Uncore events ignore the rest: they are opened for the host, on their PMU's CPUs. */
	const struct cpu_list *cpus; /* may include some that are off line */
	enum sampler_scope scope;
	const int *targets;
	size_t n_targets;
};

/* One event on one CPU, since the previous reading. Targets are added up. */
struct counter_reading {
	size_t event;
	int cpu, socket; /* -1 for threads, which are followed wherever they run */
	uint64_t value; /* scaled up to the whole interval */
	uint64_t interval_ns;
	uint64_t counted_ns; /* the part of it for which the event had a counter */
};

typedef void (*counter_reading_fn)(const struct counter_reading *reading, void *context);

/* Counting begins with counter_set_enable(), or for a command's own events with its exec. */
int counter_set_new(const struct counter_set_config *config, struct counter_set **ret,
		    struct error *err);
void counter_set_free(struct counter_set *set);
DEFINE_CLEANUP(struct counter_set *, counter_set_free)

/* Times are on any one clock. */
void counter_set_enable(struct counter_set *set, bool enable, uint64_t now_ns);
/* Also opens the counters of CPUs that have come on line. */
void counter_set_read(struct counter_set *set, uint64_t now_ns, counter_reading_fn take,
		      void *context);
