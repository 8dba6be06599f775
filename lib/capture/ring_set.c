/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/ring_set.h"

#include <limits.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "capture/perf_opener.h"
#include "capture/records.h"
#include "capture/refusal.h"

/* Some 200 execs: more than a CPU can do between two looks at it. */
#define SIDEBAND_BYTES (256 * KIB)
#define SIDEBAND_RECORD_MAX_BYTES (PATH_MAX + 256)
#define SMALLEST_RING_BYTES (16 * KIB)

DEFINE_CLEANUP(struct ring_set *, ring_set_free)

struct perf_event_attr ring_set_dummy_attr(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = RECORD_SAMPLE_TYPE,
		.sample_id_all = true,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
}

static void close_rings(struct ring_set *set)
{
	for (size_t i = 0; i < 2 * set->n_cpus; i++) {
		ring_done(&set->rings[i]);
		closep(&set->fds[i]);
	}
}

void ring_set_free(struct ring_set *set)
{
	if (!set)
		return;
	close_rings(set);
	free(set->cpus);
	free(set->rings);
	free(set->fds);
	free(set);
}

/* -ENOBUFS if the rings would be too much locked memory. */
static int open_rings(struct ring_set *set, const struct ring_set_config *config,
		      const struct perf_opener *opener, struct error *err)
{
	for (size_t i = 0; i < 2 * set->n_cpus; i++) {
		bool sideband = i >= set->n_cpus;
		size_t size = set->sample_bytes;
		struct perf_open_request request = {
			.attr = ring_set_dummy_attr(),
			.pid = getpid(),
			.cpu = set->cpus[i % set->n_cpus],
			.group_fd = -1,
		};
		int r;

		if (sideband)
			size = set->shrunk ? MIN(size / 2, SIDEBAND_BYTES) : SIDEBAND_BYTES;
		else if (!cpu_list_has(config->sampled_cpus, request.cpu))
			size = 0;
		size = MAX(size, (size_t)getpagesize());
		request.attr.watermark = true;
		request.attr.wakeup_watermark =
			sideband && !config->overwrite ? 1 : size / config->wake_divisor;
		request.attr.write_backward = config->overwrite && !sideband;

		set->fds[i] = opener->open(opener, &request);
		if (set->fds[i] < 0)
			return refusal_explain(&request, "a ring", set->fds[i], err);
		r = ring_map(&set->rings[i], set->fds[i], size, request.attr.write_backward);
		if (r == -EPERM || r == -ENOMEM)
			return -ENOBUFS;
		if (r < 0)
			return error_set(err, r, "cannot map a ring for CPU %d", request.cpu);
	}
	return 0;
}

static int open_largest_rings(struct ring_set *set, const struct ring_set_config *config,
			      const struct perf_opener *opener, struct error *err)
{
	set->sample_bytes = config->sample_bytes;
	do {
		int r = open_rings(set, config, opener, err);

		if (r != -ENOBUFS)
			return r;
		close_rings(set);
		set->shrunk = true;
		set->sample_bytes /= 2;
	} while (set->sample_bytes >= SMALLEST_RING_BYTES);

	error_say(err, -ENOBUFS, "even the smallest rings exceed the locked-memory limit");
	error_remedy(err,
		     "stop other recordings, raise \"ulimit -l\" or kernel.perf_event_mlock_kb, "
		     "or grant CAP_IPC_LOCK");
	return -ENOBUFS;
}

int ring_set_new(const struct ring_set_config *config, const struct perf_opener *opener,
		 struct ring_set **ret, struct error *err)
{
	_cleanup_(ring_set_freep) struct ring_set *set = calloc(1, sizeof(*set));
	size_t n_cpus = cpu_list_count(config->cpus);
	int r;

	if (!set)
		return error_oom(err);
	set->cpus = calloc(n_cpus, sizeof(*set->cpus));
	set->rings = calloc(2 * n_cpus, sizeof(*set->rings));
	set->fds = calloc(2 * n_cpus, sizeof(*set->fds));
	if (!set->cpus || !set->rings || !set->fds)
		return error_oom(err);
	cpu_list_foreach(cpu, config->cpus) {
		set->fds[set->n_cpus] = set->fds[n_cpus + set->n_cpus] = -1;
		set->cpus[set->n_cpus++] = cpu;
	}

	r = open_largest_rings(set, config, opener, err);
	if (r < 0)
		return r;
	*ret = take_ptr(set);
	return 0;
}

size_t ring_set_size_bytes(const struct ring_set *set)
{
	size_t size = 0;

	for (size_t i = 0; i < 2 * set->n_cpus; i++)
		size += getpagesize() + set->rings[i].size;
	return size;
}

size_t ring_set_most_samples_bytes(const struct ring_set *set)
{
	size_t most = 0;

	for (size_t i = 0; i < set->n_cpus; i++)
		most = MAX(most, ring_head(&set->rings[i]) - ring_tail(&set->rings[i]));
	return most;
}

static uint64_t newest_time_ns(const struct ring *ring, uint64_t head)
{
	uint64_t trailer = head - sizeof(struct record_trailer);

	return *(const uint64_t *)ring_at(ring, trailer + offsetof(struct record_trailer, time_ns));
}

uint64_t ring_set_sideband_full_since(const struct ring_set *set)
{
	uint64_t since_ns = UINT64_MAX;

	for (size_t i = set->n_cpus; i < 2 * set->n_cpus; i++) {
		const struct ring *ring = &set->rings[i];
		uint64_t head = ring_head(ring), used = head - ring_tail(ring);

		if (used > 0 && used + SIDEBAND_RECORD_MAX_BYTES > ring->size)
			since_ns = MIN(since_ns, newest_time_ns(ring, head));
	}
	return since_ns;
}
