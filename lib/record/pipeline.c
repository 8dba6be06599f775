/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/pipeline.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/event_ids.h"
#include "capture/perf_clock.h"
#include "event/event.h"
#include "process/jit_names.h"
#include "process/proc_scan.h"
#include "record/sideband.h"
#include "unwind/unwinder.h"

#define MAX_BACKLOG_BYTES (32 * MIB)
/* Several, so that one file on a stalled mount holds up no other. */
#define MAX_LOADERS 4
#define RESCAN_INTERVAL_NS NS_PER_SEC
#define TRIM_INTERVAL_NS (10 * NS_PER_SEC)
#define BLOCKING_PATIENCE_NS (2 * NS_PER_SEC)

DEFINE_CLEANUP(struct pipeline *, pipeline_free)

static int start_workers(struct pipeline *p, struct error *err)
{
	struct binary_cache *binaries = &p->context.files.binaries;
	struct archivist *archivist = &p->context.archivist;
	int r = symbol_archive_new(p->config.symbols_directory, p->config.archive_kind,
				   &archivist->archive, err);

	if (r < 0)
		return r;
	binaries->archive = archivist->archive;
	binaries->wants_tables = p->config.unwinds;
	p->context.processes.jit_names = jit_names_new(archivist->archive);
	if (!p->context.processes.jit_names)
		return error_errno(err, "cannot prepare to follow perf maps");
	r = work_queue_new("pk-load", MAX_LOADERS, &binaries->loaders);
	if (r == 0)
		r = work_queue_new("pk-archive", 2, &archivist->queue);
	return r < 0 ? error_set(err, r, "cannot start a thread") : 0;
}

int pipeline_new(const struct pipeline_config *config, struct pipeline **ret, struct error *err)
{
	_cleanup_(pipeline_freep) struct pipeline *p = calloc(1, sizeof(*p));
	int r;

	if (!p)
		return error_oom(err);
	p->config = *config;
	p->rescan_at_ns = UINT64_MAX;
	p->context.segmenter = config->segmenter;
	p->context.processes.files = &p->context.files;
	p->samples.context = &p->context;
	p->samples.tally = config->segmenter->config.tally;
	p->samples.events = config->events;
	p->samples.gaps.opener = config->opener;
	p->samples.unit = config->unit;
	p->samples.in_pid_namespace = proc_in_pid_namespace();
	if (config->unwinds && !(p->samples.unwinder = unwinder_new()))
		return error_oom(err);

	r = start_workers(p, err);
	if (r < 0)
		return r;
	*ret = take_ptr(p);
	return 0;
}

/* Returns whether no job was left running. */
static bool stop_workers(struct work_queue *queue)
{
	bool settled = !queue || work_queue_settle(queue, BLOCKING_PATIENCE_NS);

	work_queue_free(queue);
	return settled;
}

void pipeline_free(struct pipeline *p)
{
	struct context *context;
	bool settled;

	if (!p)
		return;
	context = &p->context;
	settled = stop_workers(context->files.binaries.loaders);
	settled &= stop_workers(context->archivist.queue);
	stack_gaps_done(&p->samples.gaps);
	backlog_done(&p->backlog);
	process_table_done(&context->processes);
	/* A job stuck on another process's file may yet come back to the archive. */
	if (jit_names_free(context->processes.jit_names) && settled)
		symbol_archive_free(context->archivist.archive);
	mapped_file_table_done(&context->files);
	cgroup_table_done(&context->cgroups);
	kernel_map_done(&context->kernel);
	unwinder_free(p->samples.unwinder);
	free(p);
}

void pipeline_request_rescan(struct pipeline *p, uint64_t time_ns)
{
	if (time_ns >= p->rescanned_ns)
		p->rescan_at_ns =
			MIN(p->rescan_at_ns, MAX(time_ns, p->rescanned_ns + RESCAN_INTERVAL_NS));
}

static inline void rescan_if_due(struct pipeline *p, uint64_t time_ns)
{
	if (likely(time_ns <= p->rescan_at_ns))
		return;
	p->rescan_at_ns = UINT64_MAX;
	p->rescanned_ns = time_ns;
	proc_scan_doubt(&p->context.processes, p->config.whole_host);
}

static void count_lost(struct pipeline *p, uint64_t total)
{
	if (total <= p->lost_counted)
		return;
	segmenter_add_lost(p->config.segmenter, total - p->lost_counted);
	p->lost_counted = total;
}

void pipeline_settle_lost(struct pipeline *p, uint64_t total, bool ring_was_full)
{
	struct tally *tally = p->samples.tally;

	total -= tally->withheld;
	if (ring_was_full)
		count_lost(p, total);
	else if (total > p->lost_counted)
		tally->withheld += total - p->lost_counted;
}

static void apply_lost(struct pipeline *p, const struct perf_event_header *record)
{
	const struct lost_body *lost = (const void *)(record + 1);

	if (event_ids_find(p->config.ids, lost->id) >= 0) {
		p->lost_in_records += lost->count;
		segmenter_advance(p->config.segmenter, ring_merge_floor_ns(record_time_ns(record)));
		count_lost(p, p->lost_in_records);
	} else {
		p->samples.tally->lost_sideband += lost->count;
		pipeline_request_rescan(p, record_time_ns(record));
	}
}

static void apply(struct pipeline *p, const struct perf_event_header *record,
		  struct mapped_file *file)
{
	rescan_if_due(p, record_time_ns(record));
	if (record->type == PERF_RECORD_LOST) {
		apply_lost(p, record);
	} else if (record->type == PERF_RECORD_THROTTLE) {
		segmenter_advance(p->config.segmenter, ring_merge_floor_ns(record_time_ns(record)));
		segmenter_add_throttle(p->config.segmenter);
	} else if (record->type != PERF_RECORD_UNTHROTTLE) {
		/* What the segment is told from here on must not apply to earlier samples. */
		segmenter_advance(p->config.segmenter, record_time_ns(record));
		sideband_apply(&p->context, record, file);
	}
}

/* The event's index, or -1 after counting the sample as lost. */
static inline int parse(struct pipeline *p, const struct perf_event_header *record,
			struct sample *ret)
{
	const struct event_list *events = p->config.events;
	int event = events->count == 1 ?
			    0 :
			    event_ids_find(p->config.ids, ((const struct sample_head *)record)->id);

	if (likely(event >= 0 && sample_parse(record, &events->events[event].attr, ret)))
		return event;
	segmenter_add_lost(p->config.segmenter, 1);
	return -1;
}

static inline bool write_sample(struct pipeline *p, const struct sample *sample, int event,
				bool may_wait)
{
	rescan_if_due(p, sample->head->time_ns);
	return sample_writer_write(&p->samples, sample, event, may_wait);
}

/* Samples stop waiting for as long as more than max_bytes do. */
static void work_off_backlog(struct pipeline *p, size_t max_bytes)
{
	const struct backlog_entry *entry;

	while ((entry = backlog_first(&p->backlog))) {
		bool may_wait = backlog_size_bytes(&p->backlog) <= max_bytes;
		struct sample sample;
		int event;

		if (entry->record.type != PERF_RECORD_SAMPLE)
			apply(p, &entry->record, entry->file);
		else if ((event = parse(p, &entry->record, &sample)) >= 0 &&
			 !write_sample(p, &sample, event, may_wait))
			return;
		backlog_pop(&p->backlog);
	}
}

static void relieve_backlog(struct pipeline *p)
{
	struct work_queue *loaders = p->context.files.binaries.loaders;

	do {
		work_queue_collect(loaders);
		work_off_backlog(p, SIZE_MAX);
	} while (p->config.may_block && backlog_first(&p->backlog) && work_queue_pending(loaders) &&
		 work_queue_settle(loaders, BLOCKING_PATIENCE_NS));
	work_off_backlog(p, MAX_BACKLOG_BYTES / 2);
}

/* False if there is no memory for it. */
static bool postpone(struct pipeline *p, const struct perf_event_header *record,
		     const struct sample *sample, struct mapped_file *file)
{
	if (backlog_push(&p->backlog, record, sample, file) < 0) {
		work_off_backlog(p, 0);
		return false;
	}
	if (backlog_size_bytes(&p->backlog) > MAX_BACKLOG_BYTES)
		relieve_backlog(p);
	return true;
}

static void push_sideband(struct pipeline *p, const struct perf_event_header *record)
{
	struct mapped_file *file = sideband_hold_file(&p->context, record);

	p->n_sideband++;
	if (backlog_first(&p->backlog) && postpone(p, record, NULL, file))
		return;
	apply(p, record, file);
	mapped_file_put(file);
}

/* Most files load within a millisecond, which is cheaper to sit out than to copy stacks for. */
static bool write_after_short_wait(struct pipeline *p, const struct sample *sample, int event)
{
	uint64_t until_ns = p->context.files.binaries.now_ns + p->config.spare_ns, now_ns;

	while ((now_ns = perf_clock_now_ns()) < until_ns &&
	       work_queue_await(p->context.files.binaries.loaders, until_ns - now_ns))
		if (write_sample(p, sample, event, true))
			return true;
	return false;
}

static void push(void *context, const struct perf_event_header *record)
{
	struct pipeline *p = context;
	struct sample sample;
	int event;

	if (unlikely(record->type != PERF_RECORD_SAMPLE)) {
		push_sideband(p, record);
		return;
	}
	p->samples.repeatable = NULL;
	event = parse(p, record, &sample);
	if (event < 0 ||
	    (likely(!backlog_first(&p->backlog)) &&
	     (write_sample(p, &sample, event, true) || write_after_short_wait(p, &sample, event))))
		return;
	if (!postpone(p, record, &sample, NULL))
		write_sample(p, &sample, event, false);
}

static void push_repeats(void *context, const struct perf_event_header *first, size_t count)
{
	struct pipeline *p = context;

	for (size_t i = 0; i < count;) {
		const struct perf_event_header *next =
			(const void *)((const char *)first + i * first->size);
		size_t n_stored = backlog_first(&p->backlog) ?
					  0 :
					  sample_writer_repeat(&p->samples, next, count - i);

		if (n_stored == 0)
			push(p, next);
		i += MAX(n_stored, 1);
	}
}

struct record_sink pipeline_sink(struct pipeline *p)
{
	return (struct record_sink){ .push = push, .push_repeats = push_repeats, .context = p };
}

void pipeline_wake(struct pipeline *p, uint64_t now_ns)
{
	p->context.files.binaries.now_ns = now_ns;
	work_queue_collect(p->context.archivist.queue);
	work_queue_collect(p->context.files.binaries.loaders);
	work_off_backlog(p, SIZE_MAX);
}

uint64_t pipeline_advance(struct pipeline *p, uint64_t time_ns)
{
	const struct backlog_entry *waiting = backlog_first(&p->backlog);

	if (waiting)
		time_ns = ring_merge_floor_ns(record_time_ns(&waiting->record));
	rescan_if_due(p, time_ns);
	proc_scan_doubted(&p->context.processes, p->context.files.binaries.now_ns);
	segmenter_advance(p->config.segmenter, time_ns);
	return time_ns;
}

void pipeline_tidy(struct pipeline *p)
{
	struct binary_cache *binaries = &p->context.files.binaries;

	process_table_expire(&p->context.processes, p->config.segmenter->time_ns);
	stack_gaps_tidy(&p->samples.gaps, binaries->now_ns);
	if (!backlog_first(&p->backlog))
		binary_cache_unpin_old(binaries);
	if (binaries->now_ns - p->trimmed_ns >= TRIM_INTERVAL_NS) {
		p->trimmed_ns = binaries->now_ns;
		mapped_file_table_trim(&p->context.files);
	}
}
