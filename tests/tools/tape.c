/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tape.h"

#include <poll.h>

#include "../../client/child.h"
#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "capture/perf_opener.h"
#include "capture/ring_merge.h"
#include "capture/ring_set.h"
#include "capture/sample.h"
#include "capture/sampler.h"
#include "event/event.h"

/* A slower event is taped at this rate, so that a few seconds give a varied tape. */
#define MIN_FREQUENCY_HZ 999
#define RING_BYTES (8 * MIB)
#define SWEEP_INTERVAL_MS 5

DEFINE_CLEANUP(struct ring_set *, ring_set_free)
DEFINE_CLEANUP(struct sampler *, sampler_free)
DEFINE_CLEANUP(struct ring_merge *, ring_merge_free)

struct deck {
	struct tape *tape;
	const struct perf_event_attr *attr;
};

/* Each kind of record on a tape starts with its thread ids. */
static uint32_t *find_tids(struct perf_event_header *record, size_t *ret_count)
{
	*ret_count = record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT ? 4 : 2;
	return record->type == PERF_RECORD_SAMPLE ? &((struct sample_head *)record)->pid :
						    (uint32_t *)(record + 1);
}

void tape_move_record(struct perf_event_header *record, uint32_t first_tid, uint32_t cpu,
		      uint64_t time_ns)
{
	struct sample_head *sample = (void *)record;
	size_t count;
	uint32_t *tids = find_tids(record, &count);

	for (size_t i = 0; i < count; i++)
		tids[i] += first_tid;
	if (record->type != PERF_RECORD_SAMPLE) {
		*(struct record_trailer *)record_trailer(record) =
			(struct record_trailer){ .time_ns = time_ns, .cpu = cpu };
		return;
	}
	sample->cpu = cpu;
	sample->time_ns = time_ns;
}

static uint32_t renumber(struct tape *tape, uint32_t tid)
{
	for (size_t i = tape->n_tids; i-- > 0;)
		if (tape->tids[i] == tid)
			return i;
	if (array_reserve(tape->tids, tape->tids_capacity, tape->n_tids + 1) < 0) {
		tape->entries.failed = true;
		return 0;
	}
	tape->tids[tape->n_tids] = tid;
	return tape->n_tids++;
}

static void keep(struct tape *tape, const struct perf_event_header *record, size_t head_size,
		 size_t tail_size)
{
	size_t size = offsetof(struct tape_entry, record) + head_size + tail_size, count;
	struct tape_entry *entry = buffer_reserve(&tape->entries, size);
	uint32_t *tids;

	if (!entry)
		return;
	entry->head_size = head_size;
	entry->tail_size = tail_size;
	memcpy(mempcpy((uint8_t *)entry + offsetof(struct tape_entry, record), record, head_size),
	       (const uint8_t *)record + record->size - tail_size, tail_size);
	tape->entries.size += size;
	tape->n_samples += record->type == PERF_RECORD_SAMPLE;
	tids = find_tids(&entry->record, &count);
	for (size_t i = 0; i < count; i++)
		tids[i] = renumber(tape, tids[i]);
}

static void push(void *context, const struct perf_event_header *record)
{
	const struct deck *deck = context;
	size_t gap_start = record->size, gap_end = record->size;
	struct sample sample = {};

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		/* A task that has all but exited has no number left to replace. */
		if (!sample_parse(record, deck->attr, &sample) || (int32_t)sample.head->tid <= 0 ||
		    (int32_t)sample.head->pid <= 0)
			return;
		if (sample.stack_room) {
			size_t stack_at = sample.stack - (const uint8_t *)record;

			gap_start = stack_at + ALIGN_UP(sample.stack_size, 8);
			gap_end = stack_at + sample.stack_room;
		}
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
	case PERF_RECORD_COMM:
	case PERF_RECORD_MMAP2:
		break;
	default:
		return;
	}
	keep(deck->tape, record, gap_start, record->size - gap_end);
}

static int follow_child(struct deck *deck, struct ring_set *rings, struct child *child,
			struct error *err)
{
	_cleanup_(ring_merge_freep) struct ring_merge *merge =
		ring_merge_new(rings->rings, rings->n_cpus, rings->n_cpus);
	const struct record_sink sink = { .push = push, .context = deck };
	int status = -1, r = merge ? child_release(child, "the command", err) : error_oom(err);

	if (r < 0)
		return r;
	while (status < 0) {
		poll(NULL, 0, SWEEP_INTERVAL_MS);
		status = child_reap(child);
		ring_merge_sweep(merge, &sink);
	}
	if (deck->tape->entries.failed)
		return error_oom(err);
	if (status != 0 || deck->tape->n_samples == 0)
		return error_say(err, -ENODATA, "the command failed, or was never sampled");
	return 0;
}

int tape_record(struct tape *tape, const struct event *event, struct child *child,
		struct error *err)
{
	_cleanup_(ring_set_freep) struct ring_set *rings = NULL;
	_cleanup_(sampler_freep) struct sampler *sampler = NULL;
	struct event taped = *event;
	const struct event_list events = { .events = &taped, .count = 1 };
	struct cpu_list cpus;
	const struct ring_set_config ring_config = {
		.cpus = &cpus,
		.sampled_cpus = &cpus,
		.sample_bytes = RING_BYTES,
		.wake_divisor = 1,
	};
	struct sampler_config config = {
		.opener = &perf_opener_direct,
		.events = &events,
		.cpus = &cpus,
		.scope = SAMPLER_COMMAND,
		.targets = &child->pid,
		.n_targets = 1,
	};
	int r = cpu_list_online(&cpus);

	if (r < 0)
		return error_set(err, r, "cannot list the CPUs");
	taped.attr.sample_freq = MAX(taped.attr.sample_freq, MIN_FREQUENCY_HZ);
	r = ring_set_new(&ring_config, &perf_opener_direct, &rings, err);
	config.rings = rings;
	r = r ?: sampler_new(&config, &sampler, err);
	return r ?: follow_child(&(struct deck){ tape, &taped.attr }, rings, child, err);
}

void tape_done(struct tape *tape)
{
	buffer_done(&tape->entries);
	free(tape->tids);
}
