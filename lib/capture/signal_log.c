/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/signal_log.h"

#include "base/cleanup.h"
#include "base/cpu_list.h"
#include "base/error.h"
#include "capture/perf_opener.h"
#include "capture/ring.h"

struct signal_record {
	struct perf_event_header header;
	uint32_t pid, tid;
};

struct cpu_log {
	struct ring ring; /* overwritten, so that its head tells of every signal at once */
	uint64_t position;
};

struct signal_log {
	size_t n_cpus;
	struct cpu_log cpus[];
};

DEFINE_CLEANUP(struct signal_log *, signal_log_free)

/* The mapping keeps the event alive. */
static int open_ring(const struct perf_opener *opener, uint64_t id, int cpu, struct ring *ret)
{
	const struct perf_open_request request = {
		.attr = { .size = sizeof(request.attr),
			  .type = PERF_TYPE_TRACEPOINT,
			  .config = id,
			  .sample_period = 1,
			  .sample_type = PERF_SAMPLE_TID },
		.pid = -1,
		.cpu = cpu,
		.group_fd = -1,
	};
	_cleanup_close_ int fd = opener->open(opener, &request);

	return fd < 0 ? fd : ring_map(ret, fd, getpagesize(), true);
}

int signal_log_new(const struct perf_opener *opener, uint64_t tracepoint_id,
		   struct signal_log **ret)
{
	_cleanup_(signal_log_freep) struct signal_log *log = NULL;
	struct cpu_list online;
	int r = cpu_list_online(&online);

	if (r < 0)
		return r;
	log = calloc(1, sizeof(*log) + cpu_list_count(&online) * sizeof(*log->cpus));
	if (!log)
		return -ENOMEM;
	cpu_list_foreach(cpu, &online) {
		r = open_ring(opener, tracepoint_id, cpu, &log->cpus[log->n_cpus++].ring);
		if (r < 0)
			return r;
	}
	*ret = take_ptr(log);
	return 0;
}

void signal_log_free(struct signal_log *log)
{
	for (size_t i = 0; log && i < log->n_cpus; i++)
		ring_done(&log->cpus[i].ring);
	free(log);
}

static bool read_cpu(struct cpu_log *cpu, signal_visitor *visit, void *context)
{
	const struct ring *ring = &cpu->ring;
	uint64_t start = cpu->position, end = ring_head(ring);

	cpu->position = end;
	for (uint64_t at = start; at < MIN(end, start + ring->size);
	     at += sizeof(struct signal_record)) {
		const struct perf_event_header *header = ring_at(ring, at);
		const uint32_t *tid = ring_at(ring, at + offsetof(struct signal_record, tid));

		if (header->type != PERF_RECORD_SAMPLE)
			return false;
		visit(context, *tid);
	}
	/* The kernel may have come round meanwhile, and be writing one record past the head. */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return ring_head(ring) + sizeof(struct signal_record) - start <= ring->size;
}

bool signal_log_read(struct signal_log *log, signal_visitor *visit, void *context)
{
	bool complete = true;

	for (size_t i = 0; i < log->n_cpus; i++)
		complete &= read_cpu(&log->cpus[i], visit, context);
	return complete;
}
