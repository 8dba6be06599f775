/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/drain.h"

#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/thread.h"
#include "capture/leader_sampling.h"
#include "capture/perf_clock.h"
#include "record/census.h"
#include "record/flight_recorder.h"
#include "record/sideband.h"
#include "unwind/unwinder.h"

#define TICK_NS NS_PER_SEC
/* While samples wait, so that they are not a tick late. */
#define HURRIED_TICK_NS (100 * NS_PER_MS)
#define CPU_CHECK_INTERVAL_NS (3 * NS_PER_SEC)
#define ARCHIVE_PATIENCE_NS (20 * NS_PER_SEC)
#define LONG_BACKLOG_BYTES (4 * MIB)
#define CENSUS_DELAY_NS (10 * NS_PER_SEC)
#define DRAIN_NICENESS (-10)
#define MANY_STACKS_BYTES (512.0 * KIB) /* eight copies */

/* The ring descriptors follow these. */
enum {
	POLL_REQUEST,
	POLL_LOADERS,
	POLL_ARCHIVIST,
	POLL_JIT_NAMES,
	POLL_TARGET,
	POLL_OFF_CPU,
	POLL_CENSUS,
	POLL_RINGS
};

static uint64_t sweep_deadline_ns(const struct recording *r)
{
	uint64_t deadline_ns = MIN(r->timers.tick_ns, r->pacer.sweep_at_ns);

	deadline_ns = MIN(deadline_ns, counting_deadline_ns(&r->counting));
	return r->request.active ? deadline_ns : MIN(deadline_ns, r->timers.end_ns);
}

/*
 * Waits come with their stacks, and could overflow the backlog within a second of waiting for a
 * file, which cuts the stacks in it. So they are held back while it is long.
 */
static bool backlog_is_long(const struct recording *r)
{
	return backlog_size_bytes(&r->pipeline->backlog) >= LONG_BACKLOG_BYTES;
}

static bool census_may_go_on(const struct recording *r)
{
	return r->request.splits_waits &&
	       (!backlog_is_long(r) || perf_clock_now_ns() - r->request.since_ns > CENSUS_DELAY_NS);
}

/* Each descriptor costs every wake-up a few cache misses. Only a request waits for the archive. */
static void choose_what_to_hear(struct recording *r)
{
	const struct context *context = &r->pipeline->context;
	struct work_queue *loaders = context->files.binaries.loaders;
	bool asked = r->request.active;

	r->polled[POLL_REQUEST].fd = asked ? -1 : r->request_fd;
	r->polled[POLL_TARGET].fd = asked ? -1 : target_exit_fd(&r->target);
	r->polled[POLL_LOADERS].fd = work_queue_pending(loaders) ? work_queue_fd(loaders) : -1;
	r->polled[POLL_ARCHIVIST].fd = asked ? work_queue_fd(context->archivist.queue) : -1;
	r->polled[POLL_JIT_NAMES].fd = asked ? jit_names_fd(context->processes.jit_names) : -1;
	r->polled[POLL_CENSUS].fd =
		census_may_go_on(r) ? census_fd(off_cpu_census(r->off_cpu)) : -1;
}

static void sleep_until_needed(struct recording *r)
{
	size_t n_cpus = r->rings->n_cpus;
	uint64_t deadline_ns = MIN(sweep_deadline_ns(r), r->pacer.follow_up_ns);
	uint64_t now_ns = perf_clock_now_ns();
	struct timespec timeout = timespec_from_ns(deadline_ns - MIN(now_ns, deadline_ns));
	bool hears_samples = !r->flight_recorder && r->pacer.sweep_at_ns == UINT64_MAX;

	for (size_t i = 0; i < n_cpus; i++)
		r->polled[POLL_RINGS + i].fd = hears_samples ? r->rings->fds[i] : -1;
	choose_what_to_hear(r);
	ppoll(r->polled, POLL_RINGS + n_cpus * (r->pacer.sideband_muted ? 1 : 2), &timeout, NULL);
}

static void begin_request(struct recording *r, enum recording_request kind, bool by_caller)
{
	if (kind == RECORDING_PAUSE || kind == RECORDING_STOP) {
		sampler_enable(r->sampler, false);
		counting_enable(&r->counting, false);
	}
	r->request.active = true;
	r->request.result = 0;
	r->request.by_caller = by_caller;
	r->request.kind = kind;
	r->request.splits_waits = r->off_cpu && kind != RECORDING_RESUME;
	if (r->request.splits_waits)
		census_begin(off_cpu_census(r->off_cpu));
	r->request.since_ns = perf_clock_now_ns();
}

static bool has_run_its_course(struct recording *r)
{
	return perf_clock_now_ns() >= r->timers.end_ns ||
	       (r->polled[POLL_TARGET].revents && target_is_gone(&r->target)) ||
	       (r->segmenter.config.single_file && r->segmenter.state == SEGMENTER_FAILED);
}

/* Returns whether one has begun. */
static bool take_request(struct recording *r)
{
	eventfd_t ignored;

	if (r->request.active)
		return false;
	if (r->polled[POLL_REQUEST].revents && eventfd_read(r->request_fd, &ignored) == 0) {
		pthread_mutex_lock(&r->lock);
		r->request.kind = r->asked_kind;
		pthread_mutex_unlock(&r->lock);
		begin_request(r, r->request.kind, true);
	} else if (has_run_its_course(r)) {
		begin_request(r, RECORDING_STOP, false);
	} else if (r->off_cpu && segmenter_wants_rotation(&r->segmenter, perf_clock_now_ns())) {
		begin_request(r, RECORDING_ROTATE, false);
	}
	return r->request.active;
}

static bool holds_files(const struct recording *r)
{
	return r->pipeline->context.files.binaries.n_pinned > 0;
}

static void note_sideband(struct recording *r, bool any, uint64_t now_ns)
{
	const struct mapped_file_table *files = &r->pipeline->context.files;
	const struct sideband_news news = {
		.any = any,
		.new_files = files->added_ns == now_ns,
		.holds_files = holds_files(r),
		.searched_ns = files->searched_ns,
	};

	pacer_note_sideband(&r->pacer, &news, now_ns);
}

/* Most news is of familiar programs, and can stay in its ring until the samples are due. */
static bool glance_suffices(struct recording *r, uint64_t now_ns)
{
	enum glance glance;

	if (r->request.active || r->flight_recorder || now_ns >= sweep_deadline_ns(r) ||
	    holds_files(r))
		return false;
	for (size_t i = 0; i < POLL_RINGS + r->rings->n_cpus; i++)
		if (r->polled[i].revents)
			return false;

	pipeline_wake(r->pipeline, now_ns);
	glance = ring_merge_glance(r->merge, sideband_can_wait, &r->pipeline->context);
	if (glance != GLANCE_URGENT)
		note_sideband(r, glance == GLANCE_ROUTINE, now_ns);
	return glance != GLANCE_URGENT;
}

static void gauge_sample_rings(struct recording *r, uint64_t now_ns)
{
	double size = (double)r->rings->sample_bytes,
	       used = (double)ring_set_most_samples_bytes(r->rings);

	/* A quarter to spare, as it may have filled during a sweep that then freed some of it. */
	r->ring_was_full |= used > 0 && used + MAX(size / 4, RECORD_MAX_BYTES) > size;
	pacer_note_sweep(&r->pacer, used / size, now_ns);
	if (r->pipeline->samples.unwinder && used >= MANY_STACKS_BYTES)
		unwinder_warm(r->pipeline->samples.unwinder);
}

/* Returns the time up to which every record has been dealt with. */
static uint64_t sweep(struct recording *r, uint64_t now_ns, bool request_is_new)
{
	struct record_sink sink = r->flight_recorder ? flight_recorder_sink(r->flight_recorder) :
						       pipeline_sink(r->pipeline);
	uint64_t full_since_ns = ring_set_sideband_full_since(r->rings);
	uint64_t n_sideband = r->pipeline->n_sideband;

	if (r->leader_sampling)
		sink = leader_sampling_sink(r->leader_sampling);
	if (!r->flight_recorder)
		gauge_sample_rings(r, now_ns);
	pipeline_wake(r->pipeline, now_ns);
	if (full_since_ns != UINT64_MAX)
		pipeline_request_rescan(r->pipeline, full_since_ns);
	if ((r->off_cpu ? off_cpu_sweep(r->off_cpu, r->merge, &sink) :
			  ring_merge_sweep(r->merge, &sink)) > 0) {
		segmenter_add_lost(&r->segmenter, 1); /* at the least */
		pipeline_request_rescan(r->pipeline, now_ns);
	}
	if (r->off_cpu)
		off_cpu_scale_rate(r->off_cpu, backlog_is_long(r) ? 0 : r->frequency_share);
	note_sideband(r, r->pipeline->n_sideband != n_sideband, now_ns);
	if (!r->flight_recorder)
		return pipeline_advance(r->pipeline, now_ns);

	if (!r->request.active || r->request.kind == RECORDING_RESUME ||
	    r->request.kind == RECORDING_PAUSE)
		return now_ns;
	if (request_is_new)
		r->request.result =
			flight_recorder_snapshot(r->flight_recorder, r->request.since_ns);
	return pipeline_advance(r->pipeline, r->request.since_ns);
}

static void count_lost_waits(struct recording *r)
{
	if (r->off_cpu)
		segmenter_add_lost(&r->segmenter, off_cpu_take_lost(r->off_cpu));
}

/* Before a segment is sealed, so that a thread that hangs is in it. */
static void split_waits(struct recording *r)
{
	int result = census_advance(off_cpu_census(r->off_cpu), perf_clock_now_ns());

	if (result > 0)
		return;
	r->request.splits_waits = false;
	if (result < 0)
		segmenter_add_lost(&r->segmenter, 1); /* at the least */
	if (r->request.kind != RECORDING_ROTATE)
		off_cpu_enable(r->off_cpu, false);
	count_lost_waits(r);
	r->request.since_ns = perf_clock_now_ns();
}

static void publish_status(struct recording *r)
{
	const struct archivist *archivist = &r->pipeline->context.archivist;
	uint64_t last_sample_ns = r->segmenter.newest_sample_ns;
	LOCK_SCOPE(&r->lock);

	r->status.state = r->state;
	r->status.awake_ns = clock_now_ns(CLOCK_MONOTONIC);
	r->status.tally = r->tally;
	r->status.jit = jit_names_statistics(r->pipeline->context.processes.jit_names);
	r->status.tally.last_sample_ns =
		last_sample_ns ? last_sample_ns + r->segmenter.wall_offset_ns : 0;
	if (r->status.archive_failures != archivist->n_failures) {
		r->status.archive_failures = archivist->n_failures;
		r->status.archive_failure = archivist->last_failure;
	}
}

static void resume(struct recording *r)
{
	bool waits_for_exec = r->target.scope == SAMPLER_COMMAND && r->segmenter.serial == 0;

	if (!r->flight_recorder)
		segmenter_open(&r->segmenter);
	if (!waits_for_exec)
		sampler_enable(r->sampler, true);
	counting_enable(&r->counting, true);
	if (r->off_cpu)
		off_cpu_enable(r->off_cpu, true);
	r->state = RECORDING_RUNNING;
}

static void carry_out(struct recording *r, enum recording_request kind)
{
	if (kind == RECORDING_RESUME) {
		resume(r);
	} else if (r->flight_recorder || kind != RECORDING_ROTATE) {
		if (!r->flight_recorder)
			pipeline_settle_lost(r->pipeline, sampler_count_lost(r->sampler),
					     r->ring_was_full);
		counting_store(&r->counting);
		if (r->segmenter.state != SEGMENTER_CLOSED)
			segmenter_close(&r->segmenter,
					kind == RECORDING_PAUSE ? GAP_CAUSE_PAUSED : NULL);
	} else if (r->state == RECORDING_RUNNING) {
		segmenter_rotate(&r->segmenter);
	}

	if (kind == RECORDING_PAUSE)
		r->state = RECORDING_PAUSED;
	if (kind == RECORDING_STOP) {
		segmenter_finish(&r->segmenter);
		r->state = RECORDING_ENDED;
	}
}

/* Whoever asks for a seal expects all samples up to then in the segment, and their names kept. */
static void finish_request(struct recording *r, uint64_t done_ns, uint64_t now_ns)
{
	const struct context *context = &r->pipeline->context;
	bool jit_names_kept =
		jit_names_flush(context->processes.jit_names, MIN(done_ns, r->request.since_ns));
	bool archiving = (work_queue_pending(context->archivist.queue) > 0 || !jit_names_kept) &&
			 (r->request.by_caller || r->request.kind != RECORDING_ROTATE) &&
			 now_ns - r->request.since_ns < ARCHIVE_PATIENCE_NS;

	if (r->request.kind != RECORDING_RESUME && (done_ns < r->request.since_ns || archiving))
		return;
	carry_out(r, r->request.kind);
	r->request.active = false;
	publish_status(r);

	pthread_mutex_lock(&r->lock);
	if (r->request.by_caller || r->state == RECORDING_ENDED) {
		r->asked = false;
		r->answer = r->request.result;
	}
	pthread_cond_broadcast(&r->answered);
	pthread_mutex_unlock(&r->lock);
}

static void check_cpus(struct recording *r, uint64_t now_ns)
{
	struct segment_gap gap = { .end_ns = now_ns + r->segmenter.wall_offset_ns };
	struct cpu_list revived;

	r->timers.cpu_check_ns = now_ns + CPU_CHECK_INTERVAL_NS;
	sampler_revive_cpus(r->sampler, &revived);
	/* One check may still see the time move that passed before the CPU left. */
	gap.start_ns = gap.end_ns - 2 * (CPU_CHECK_INTERVAL_NS + TICK_NS);
	cpu_list_foreach(cpu, &revived) {
		snprintf(gap.cause, sizeof(gap.cause), "CPU %d was off line", cpu);
		segmenter_add_gap(&r->segmenter, &gap);
		pipeline_request_rescan(r->pipeline, now_ns);
	}
}

static void follow_frequency_share(struct recording *r)
{
	bool thins = !r->pipeline->config.whole_host;
	double share;

	pthread_mutex_lock(&r->lock);
	share = r->status.frequency_share;
	pthread_mutex_unlock(&r->lock);
	if (share == r->frequency_share)
		return;
	if (!thins)
		sampler_scale_frequency(r->sampler, share);
	rate_scale_change(&r->pipeline->samples.rate, share, thins, perf_clock_now_ns());
	r->frequency_share = share;
}

static void tick(struct recording *r, uint64_t now_ns)
{
	bool samples_wait = backlog_first(&r->pipeline->backlog);

	if (now_ns >= r->timers.cpu_check_ns)
		check_cpus(r, now_ns);
	follow_frequency_share(r);
	count_lost_waits(r);
	segmenter_tick(&r->segmenter);
	pipeline_tidy(r->pipeline);
	publish_status(r);
	r->timers.tick_ns = now_ns + (samples_wait ? HURRIED_TICK_NS : TICK_NS);
}

/* Rotation rides on a tick, which is moved a little either way to meet it. */
static void align_tick(struct recording *r, uint64_t now_ns)
{
	uint64_t rotate_at_ns = r->segmenter.rotate_at_ns;

	if (r->segmenter.state == SEGMENTER_OPEN && rotate_at_ns > now_ns &&
	    rotate_at_ns < r->timers.tick_ns + TICK_NS / 10)
		r->timers.tick_ns = rotate_at_ns;
}

static void *drain(void *argument)
{
	struct recording *r = argument;

	/* A late drain loses samples. Where this is not allowed, the rings' slack has to do. */
	setpriority(PRIO_PROCESS, gettid(), DRAIN_NICENESS);

	while (r->state != RECORDING_ENDED) {
		uint64_t now_ns, done_ns;
		bool request_is_new;

		sleep_until_needed(r);
		request_is_new = take_request(r);
		if (request_is_new ? r->request.splits_waits : census_may_go_on(r))
			split_waits(r);
		now_ns = perf_clock_now_ns();
		pacer_note_inflow(&r->pacer, ring_merge_sideband_inflow(r->merge), now_ns);
		if (glance_suffices(r, now_ns))
			continue;
		done_ns = sweep(r, now_ns, request_is_new);
		counting_tick(&r->counting, now_ns);
		if (now_ns >= r->timers.tick_ns)
			tick(r, now_ns);
		if (r->request.active && !r->request.splits_waits)
			finish_request(r, done_ns, now_ns);
		align_tick(r, now_ns);
	}
	eventfd_write(r->setup.notify_fd, 1);
	return NULL;
}

int drain_start(struct recording *r, struct error *err)
{
	uint64_t now_ns = perf_clock_now_ns(), duration_ns = r->setup.options->duration_ns;
	size_t n_cpus = r->rings->n_cpus;
	int result;

	r->request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (r->request_fd < 0)
		return error_errno(err, "cannot create an eventfd");
	r->polled = calloc(POLL_RINGS + 2 * n_cpus, sizeof(*r->polled));
	if (!r->polled)
		return error_oom(err);

	r->polled[POLL_OFF_CPU].fd = r->off_cpu ? off_cpu_fd(r->off_cpu) : -1;
	for (size_t i = n_cpus; i < 2 * n_cpus; i++)
		r->polled[POLL_RINGS + i].fd = r->rings->fds[i];
	for (size_t i = 0; i < POLL_RINGS + 2 * n_cpus; i++)
		r->polled[i].events = POLLIN;

	r->frequency_share = r->status.frequency_share = 1;
	r->timers = (struct drain_timers){
		.tick_ns = now_ns + TICK_NS,
		.end_ns = duration_ns ? now_ns + duration_ns : UINT64_MAX,
	};
	pacer_init(&r->pacer, plan_ring_span_ns(&r->plan, r->rings), now_ns);
	result = thread_start("pk-drain", drain, r, &r->thread);
	if (result < 0)
		return error_set(err, result, "cannot start a thread");
	r->has_thread = true;
	return 0;
}
