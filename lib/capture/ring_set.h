/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * ring_set.h: two kernel rings for each CPU. One takes samples and wakes its reader seldom. The
 * other takes the sideband (forks, mappings, names) and wakes it at once, so that a new file can be
 * opened while its process lives.
 *
 * The rings belong to idle events of our own, and so outlast threads that exit and CPUs that leave.
 */
#pragma once

#include "base/cpu_list.h"
#include "capture/ring.h"

struct error;
struct perf_opener;

struct ring_set_config {
	const struct cpu_list *cpus;
	const struct cpu_list *sampled_cpus; /* the others get the smallest of sample rings */
	size_t sample_bytes; /* wanted for each CPU, a power of two */
	unsigned wake_divisor; /* wake when a sample ring is 1/N full */
	bool overwrite;
};

struct ring_set {
	size_t n_cpus;
	int *cpus;
	/* The sample rings in the order of cpus, then the sideband rings. */
	struct ring *rings;
	int *fds;
	size_t sample_bytes; /* for each sampled CPU */
	bool shrunk; /* to fit the locked-memory allowance */
};

int ring_set_new(const struct ring_set_config *config, const struct perf_opener *opener,
		 struct ring_set **ret, struct error *err);
void ring_set_free(struct ring_set *set);

/* The locked memory of all rings. */
size_t ring_set_size_bytes(const struct ring_set *set);
/* What waits in the fullest sample ring. */
size_t ring_set_most_samples_bytes(const struct ring_set *set);
/*
 * The time after which a full sideband ring may have dropped records, or UINT64_MAX. The kernel's
 * LOST record comes too late for the samples in between, and only once something else happens.
 */
uint64_t ring_set_sideband_full_since(const struct ring_set *set);

/* An event that counts nothing, and whose records can share a ring with any of ours. */
struct perf_event_attr ring_set_dummy_attr(void);
