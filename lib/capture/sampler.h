/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* sampler.h: a recording's events, opened for each target on each CPU. Not thread-safe. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cpu_list;
struct error;
struct event_ids;
struct event_list;
struct perf_opener;
struct ring_set;
struct sampler;

enum sampler_scope {
	SAMPLER_HOST,
	SAMPLER_CGROUPS, /* targets are descriptors for their directories */
	SAMPLER_THREADS, /* targets are thread ids; what they start is followed too */
	SAMPLER_COMMAND, /* the target is a process that is about to exec */
};

/* All of it is borrowed for the sampler's life. */
struct sampler_config {
	const struct perf_opener *opener;
	const struct ring_set *rings;
	const struct event_list *events; /* with complete attrs */
	const struct cpu_list *cpus; /* to sample; the sideband comes from every CPU with a ring */
	enum sampler_scope scope;
	const int *targets;
	size_t n_targets;
};

/* The sideband flows at once; samples only after sampler_enable(), or a command's exec. */
int sampler_new(const struct sampler_config *config, struct sampler **ret, struct error *err);
void sampler_free(struct sampler *sampler);

void sampler_enable(struct sampler *sampler, bool enable);
/* Runs the events that sample by frequency at this share of it. Their weights follow. */
void sampler_scale_frequency(struct sampler *sampler, double share);
/* What that tells the kernel: a period for a clock, else a frequency. */
uint64_t sampler_scaled_rate(const struct perf_event_attr *attr, double share);
/* The samples that did not fit the rings so far, by the kernel's count. 0 before Linux 6.0. */
uint64_t sampler_count_lost(struct sampler *sampler);
const struct event_ids *sampler_ids(const struct sampler *sampler);

/* Opens events again on CPUs that have been off line, and gives those CPUs in *ret_revived. */
void sampler_revive_cpus(struct sampler *sampler, struct cpu_list *ret_revived);

/* Whether the event's period is nanoseconds. */
static inline bool sampler_is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}
