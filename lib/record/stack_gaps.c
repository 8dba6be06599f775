/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/stack_gaps.h"

#include "base/clock.h"
#include "base/work_queue.h"
#include "capture/perf_clock.h"
#include "capture/sample.h"
#include "capture/signal_log.h"
#include "event/host.h"
#include "event/tracepoint.h"
#include "process/process_table.h"
#include "process/stack_memory.h"
#include "unwind/thread_state.h"
#include "unwind/unwinder.h"

/* A thread gets so many reads, and then no more until its entry has expired. */
#define MAX_READS 4
#define IDLE_LIFE_NS (2 * NS_PER_SEC)
#define PATIENCE_NS (2 * NS_PER_SEC)
/*
 * A read takes as long as its process has mappings. The worker gets 1% of a CPU, and can save up.
 */
#define REST_RATIO 100
#define MAX_SAVED_NS (10 * NS_PER_SEC)

/* The one worker opens it before it starts on any read that is submitted later. */
struct signal_watch {
	struct work work;
	const struct perf_opener *opener;
	bool busy; /* the owner's */
	struct signal_log *log; /* the worker's while it is busy; NULL if it could not be had */
};

struct stack_reading {
	struct work work;
	uint32_t tid;

	/* The owner's. */
	struct stack_gaps *gaps;
	bool busy, outdated;
	bool signalled; /* since the read was asked for */
	unsigned n_reads;
	uint64_t used_ns;
	uint64_t interrupted_sp, interrupted_ns; /* of the thread's latest such sample */

	/* The worker's while it is busy. */
	bool for_signal;
	struct stack_copy copy; /* its size goes from what is wanted to what is of use */
	uint64_t read_ns; /* just after it */
	uint64_t cost_ns;
	uint8_t bytes[STACK_MEMORY_MAX_BYTES];
};

static struct signal_watch *watch_of(struct work *work)
{
	return container_of(work, struct signal_watch, work);
}

static int open_log(_unused_ const char *name, uint64_t id, void *context)
{
	struct signal_watch *watch = context;

	return signal_log_new(watch->opener, id, &watch->log);
}

static void open_watch(struct work *work)
{
	_cleanup_(event_host_freep) struct event_host *host = NULL;

	if (event_host_new("/", NULL, &host, NULL) == 0)
		tracepoint_foreach(host, SIGNAL_LOG_TRACEPOINT, open_log, watch_of(work), NULL);
}

static void finish_opening(struct work *work)
{
	watch_of(work)->busy = false;
}

static void close_watch(struct work *work)
{
	signal_log_free(take_ptr(watch_of(work)->log));
}

static void free_watch(struct work *work)
{
	close_watch(work);
	free(watch_of(work));
}

/* False if signals cannot be watched. */
static bool start_watching(struct stack_gaps *gaps)
{
	if (!gaps->watch && (gaps->watch = malloc(sizeof(*gaps->watch)))) {
		*gaps->watch = (struct signal_watch){
			.work = { .run = open_watch,
				  .done = finish_opening,
				  .discard = free_watch },
			.opener = gaps->opener,
			.busy = true,
		};
		work_queue_submit(gaps->readers, &gaps->watch->work);
	}
	return gaps->watch && (gaps->watch->busy || gaps->watch->log);
}

static void stop_watching(struct stack_gaps *gaps)
{
	struct signal_watch *watch = take_ptr(gaps->watch);

	watch->work =
		(struct work){ .run = close_watch, .done = free_watch, .discard = free_watch };
	work_queue_submit(gaps->readers, &watch->work);
}

static void note_signal(void *context, uint32_t tid)
{
	struct stack_gaps *gaps = context;

	for (size_t i = 0; i < ARRAY_SIZE(gaps->readings); i++)
		if (gaps->readings[i] && gaps->readings[i]->tid == tid)
			gaps->readings[i]->signalled = true;
}

static void note_signals(struct stack_gaps *gaps)
{
	if (gaps->watch->busy)
		return;
	gaps->signals_noted_ns = perf_clock_now_ns();
	if (gaps->watch->log && signal_log_read(gaps->watch->log, note_signal, gaps))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(gaps->readings); i++)
		if (gaps->readings[i])
			gaps->readings[i]->signalled = true;
}

static struct stack_reading *reading_of(struct work *work)
{
	return container_of(work, struct stack_reading, work);
}

static void run_read(struct work *work)
{
	struct stack_reading *reading = reading_of(work);
	uint64_t spent_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
	ssize_t size = stack_memory_read(reading->tid, reading->copy.address, reading->bytes,
					 reading->copy.size);

	reading->copy.size = reading->for_signal ? MAX(size, 0) : 0;
	reading->read_ns = perf_clock_now_ns();
	reading->cost_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - spent_ns;
}

static void finish_read(struct work *work)
{
	struct stack_reading *reading = reading_of(work);
	struct stack_gaps *gaps = reading->gaps;

	reading->busy = false;
	gaps->rested_ns = MAX(gaps->rested_ns, reading->read_ns) + REST_RATIO * reading->cost_ns;
}

static void free_reading(struct work *work)
{
	free(reading_of(work));
}

static void start_read(struct stack_gaps *gaps, struct stack_reading *reading, bool for_signal,
		       uint64_t address, size_t size)
{
	uint64_t now_ns = perf_clock_now_ns();

	if (reading->n_reads == MAX_READS || gaps->rested_ns > now_ns + MAX_SAVED_NS ||
	    (!gaps->readers && work_queue_new("pk-stacks", 1, &gaps->readers) < 0) ||
	    (for_signal && !start_watching(gaps)))
		return;
	if (for_signal)
		note_signals(gaps);
	reading->signalled = false;
	reading->n_reads++;
	reading->used_ns = now_ns;
	reading->busy = true;
	reading->for_signal = for_signal;
	reading->copy = (struct stack_copy){ address, reading->bytes, size };
	work_queue_submit(gaps->readers, &reading->work);
}

static struct stack_reading **find_reading(struct stack_gaps *gaps, uint32_t tid)
{
	struct stack_reading **vacant = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(gaps->readings); i++) {
		struct stack_reading **slot = &gaps->readings[i];

		if (!*slot)
			vacant = slot;
		else if ((*slot)->tid == tid && !(*slot)->outdated)
			return slot;
	}
	return vacant;
}

/* NULL at a thread's first gap, for which a read is seldom worth it, and when there is no room. */
static struct stack_reading *reading_for(struct stack_gaps *gaps, struct thread *thread)
{
	struct stack_reading **slot = find_reading(gaps, thread->tid);

	if (!thread->had_stack_gap) {
		thread->had_stack_gap = true;
		/* It is that of another thread, or program, by this number. */
		if (slot && *slot)
			(*slot)->outdated = true;
		return NULL;
	}
	if (slot && !*slot && (*slot = calloc(1, sizeof(**slot)))) {
		(*slot)->work = (struct work){ .run = run_read,
					       .done = finish_read,
					       .discard = free_reading };
		(*slot)->gaps = gaps;
		(*slot)->tid = thread->tid;
		(*slot)->used_ns = perf_clock_now_ns();
	}
	return slot ? *slot : NULL;
}

/* Whether no signal came between the read and the time. The log is read once a sweep. */
static bool is_same_signal(struct stack_gaps *gaps, struct stack_reading *reading, uint64_t time_ns)
{
	if (time_ns > gaps->signals_noted_ns)
		note_signals(gaps);
	if (!reading->signalled)
		reading->used_ns = gaps->signals_noted_ns;
	return !reading->signalled;
}

static const struct stack_copy *find_interrupted(struct stack_gaps *gaps,
						 struct stack_reading *reading, uint64_t sp,
						 uint64_t previous_ns, uint64_t time_ns,
						 uint32_t wanted_bytes)
{
	if (reading->copy.size > 0 && reading->copy.address == sp &&
	    is_same_signal(gaps, reading, time_ns))
		return &reading->copy;
	/* Most handlers have returned long since. One that fills a period may not have. */
	if (reading->interrupted_sp == sp && reading->interrupted_ns == previous_ns)
		start_read(gaps, reading, true, sp, wanted_bytes);
	reading->interrupted_sp = sp;
	reading->interrupted_ns = time_ns;
	return NULL;
}

const struct stack_copy *stack_gaps_mend(struct stack_gaps *gaps, struct thread *thread,
					 const struct sample *sample, uint32_t wanted_bytes,
					 const struct unwind_gap *gap)
{
	size_t omitted_bytes = wanted_bytes - MIN(sample->stack_size, wanted_bytes);
	bool is_hole = gap->copy_end && gap->missing - gap->copy_end < omitted_bytes;
	uint64_t time_ns = sample->head->time_ns;
	struct stack_reading *reading;

	if ((!gap->interrupted_sp && !is_hole) || !(reading = reading_for(gaps, thread)))
		return NULL;
	if (reading->busy)
		work_queue_collect(gaps->readers);
	if (reading->busy || time_ns <= reading->read_ns)
		return NULL;
	if (gap->interrupted_sp)
		return find_interrupted(gaps, reading, gap->interrupted_sp, thread->seen_ns,
					time_ns, wanted_bytes);
	start_read(gaps, reading, false, gap->copy_end, omitted_bytes);
	return NULL;
}

void stack_gaps_tidy(struct stack_gaps *gaps, uint64_t now_ns)
{
	bool needs_watch = false;

	if (gaps->readers)
		work_queue_collect(gaps->readers);
	for (size_t i = 0; i < ARRAY_SIZE(gaps->readings); i++) {
		struct stack_reading *reading = gaps->readings[i];

		if (reading && !reading->busy && reading->used_ns + IDLE_LIFE_NS <= now_ns)
			free(take_ptr(gaps->readings[i]));
		else if (reading)
			needs_watch |= reading->for_signal;
	}
	if (gaps->watch && !gaps->watch->busy && !needs_watch)
		stop_watching(gaps);
}

void stack_gaps_done(struct stack_gaps *gaps)
{
	if (gaps->readers)
		work_queue_settle(gaps->readers, PATIENCE_NS);
	for (size_t i = 0; i < ARRAY_SIZE(gaps->readings); i++)
		if (gaps->readings[i] && !gaps->readings[i]->busy)
			free(gaps->readings[i]);
	if (gaps->watch && !gaps->watch->busy)
		free_watch(&gaps->watch->work);
	work_queue_free(gaps->readers);
}
