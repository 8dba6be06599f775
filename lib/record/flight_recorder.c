/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/flight_recorder.h"

#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "capture/perf_clock.h"
#include "capture/ring_set.h"
#include "record/pipeline.h"

/* Some 10,000 execs. */
#define HISTORY_BYTES (8 * MIB)

struct flight_recorder {
	struct ring_set *kernel;
	struct pipeline *pipeline;
	struct record_sink onward;
	uint64_t written_ns; /* the end of the last snapshot */
	uint64_t applied_ns; /* samples up to then are written, or can no longer be placed */
	uint64_t scratch[RECORD_MAX_BYTES / 8];
	struct ring_merge *merge;
	/* During a snapshot a copy of each sample ring; then the history. */
	struct ring rings[];
};

struct flight_recorder *flight_recorder_new(struct ring_set *rings, struct pipeline *pipeline)
{
	size_t n_rings = 1 + rings->n_cpus;
	struct flight_recorder *f = calloc(1, sizeof(*f) + n_rings * sizeof(struct ring));

	if (!f)
		return NULL;
	f->kernel = rings;
	f->pipeline = pipeline;
	f->written_ns = perf_clock_now_ns();
	f->onward = pipeline_sink(pipeline);
	f->merge = ring_merge_new(f->rings, rings->n_cpus, 1);
	if (!f->merge || ring_allocate(&f->rings[f->kernel->n_cpus], HISTORY_BYTES) < 0) {
		flight_recorder_free(f);
		return NULL;
	}
	return f;
}

void flight_recorder_free(struct flight_recorder *f)
{
	if (!f)
		return;
	ring_merge_free(f->merge);
	ring_done(&f->rings[f->kernel->n_cpus]);
	free(f);
}

static void remember(void *context, const struct perf_event_header *record)
{
	struct flight_recorder *f = context;
	struct ring *history = &f->rings[f->kernel->n_cpus];

	while (!ring_append(history, record)) {
		const struct perf_event_header *oldest =
			ring_record(history, ring_tail(history), f->scratch);

		f->applied_ns = MAX(f->applied_ns, record_time_ns(oldest));
		f->onward.push(f->onward.context, oldest);
		ring_release(history, ring_tail(history) + oldest->size);
		pipeline_advance(f->pipeline, f->applied_ns);
	}
}

struct record_sink flight_recorder_sink(struct flight_recorder *f)
{
	return (struct record_sink){ .push = remember, .context = f };
}

struct replay {
	struct flight_recorder *recorder;
	uint64_t after_ns, until_ns;
};

static void replay_record(void *context, const struct perf_event_header *record)
{
	const struct replay *replay = context;
	struct flight_recorder *f = replay->recorder;
	struct segmenter *segmenter = f->pipeline->config.segmenter;
	uint64_t time_ns = record_time_ns(record);
	bool from_sample_ring = record->type == PERF_RECORD_SAMPLE ||
				record->type == PERF_RECORD_THROTTLE ||
				record->type == PERF_RECORD_LOST;

	if (from_sample_ring && (time_ns <= replay->after_ns || time_ns > replay->until_ns))
		return;
	if (record->type == PERF_RECORD_SAMPLE && segmenter->state == SEGMENTER_CLOSED) {
		segmenter_advance(segmenter, time_ns);
		segmenter_open(segmenter);
	}
	f->onward.push(f->onward.context, record);
}

static int copy_sample_rings(struct flight_recorder *f)
{
	int r = 0;

	/* One at a time: samples that arrive while their ring is paused are lost. */
	for (size_t i = 0; r == 0 && i < f->kernel->n_cpus; i++) {
		ioctl(f->kernel->fds[i], PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
		r = ring_copy_backward(&f->kernel->rings[i], &f->rings[i]);
		ioctl(f->kernel->fds[i], PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
	}
	return r;
}

/* A busy CPU's ring reaches less far back than an idle one's, which would skew a profile. */
static void note_overwritten_time(struct flight_recorder *f)
{
	struct segmenter *segmenter = f->pipeline->config.segmenter;
	uint64_t whole_since_ns = f->applied_ns, offset_ns = perf_clock_wall_offset_ns();

	for (size_t i = 0; i < f->kernel->n_cpus; i++) {
		const struct ring *copy = &f->rings[i];
		/* A backward ring's head counts down from zero. */
		bool has_wrapped = -ring_head(&f->kernel->rings[i]) > copy->size;

		if (has_wrapped && ring_tail(copy) < ring_head(copy))
			whole_since_ns =
				MAX(whole_since_ns, record_time_ns(ring_at(copy, ring_tail(copy))));
	}
	if (whole_since_ns > f->written_ns)
		segmenter_add_gap(segmenter, &(struct segment_gap){ f->written_ns + offset_ns,
								    whole_since_ns + offset_ns,
								    "overwritten in the rings" });
}

int flight_recorder_snapshot(struct flight_recorder *f, uint64_t until_ns)
{
	struct replay replay = { .recorder = f, .after_ns = f->applied_ns, .until_ns = until_ns };
	int r = copy_sample_rings(f);

	if (r == 0) {
		note_overwritten_time(f);
		ring_merge_sweep(f->merge, &(struct record_sink){ .push = replay_record,
								  .context = &replay });
		f->applied_ns = f->written_ns = until_ns;
	}
	for (size_t i = 0; i < f->kernel->n_cpus; i++)
		ring_done(&f->rings[i]);
	return r;
}
