/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/stack_gaps.h"

#include "base/clock.h"
#include "base/work_queue.h"
#include "capture/perf_clock.h"
#include "capture/perf_opener.h"
#include "capture/sample.h"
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

struct stack_reading {
	struct work work;
	const struct perf_opener *opener;
	uint32_t tid;

	/* The owner's. */
	bool busy, outdated;
	unsigned n_reads;
	uint64_t used_ns;
	uint64_t interrupted_sp; /* in the thread's latest such sample */

	/* The worker's while it is busy. */
	bool for_signal;
	struct stack_copy copy; /* its size goes from what is wanted to what is of use */
	int counter_fd;
	uint64_t n_signals; /* before the read */
	uint64_t read_ns; /* just after it */
	uint64_t quiet_ns; /* no other signal had come by then */
	uint8_t bytes[STACK_MEMORY_MAX_BYTES];
};

static struct stack_reading *reading_of(struct work *work)
{
	return container_of(work, struct stack_reading, work);
}

static int open_counter(_unused_ const char *name, uint64_t id, void *context)
{
	struct stack_reading *reading = context;
	const struct perf_open_request request = {
		.attr = { .size = sizeof(request.attr),
			  .type = PERF_TYPE_TRACEPOINT,
			  .config = id },
		.pid = (int)reading->tid,
		.cpu = -1,
		.group_fd = -1,
	};

	reading->counter_fd = reading->opener->open(reading->opener, &request);
	return 0;
}

static bool count_signals(const struct stack_reading *reading, uint64_t *ret)
{
	return read(reading->counter_fd, ret, sizeof(*ret)) == sizeof(*ret);
}

static bool start_counting(struct stack_reading *reading)
{
	_cleanup_(event_host_freep) struct event_host *host = NULL;

	if (reading->counter_fd < 0 && event_host_new("/", NULL, &host, NULL) == 0)
		tracepoint_foreach(host, "signal:signal_deliver", open_counter, reading, NULL);
	return count_signals(reading, &reading->n_signals);
}

static void run_read(struct work *work)
{
	struct stack_reading *reading = reading_of(work);
	ssize_t size = 0;

	if (!reading->for_signal || start_counting(reading))
		size = stack_memory_read(reading->tid, reading->copy.address, reading->bytes,
					 reading->copy.size);
	reading->copy.size = reading->for_signal ? MAX(size, 0) : 0;
	reading->read_ns = perf_clock_now_ns();
	reading->quiet_ns = 0;
}

static void finish_read(struct work *work)
{
	reading_of(work)->busy = false;
}

static void close_counter(struct work *work)
{
	closep(&reading_of(work)->counter_fd);
}

static void free_reading(struct work *work)
{
	close_counter(work);
	free(reading_of(work));
}

static void start_read(struct stack_gaps *gaps, struct stack_reading *reading, bool for_signal,
		       uint64_t address, size_t size)
{
	if (reading->n_reads == MAX_READS ||
	    (!gaps->readers && work_queue_new("pk-stacks", 1, &gaps->readers) < 0))
		return;
	reading->n_reads++;
	reading->used_ns = perf_clock_now_ns();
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
		if (slot && *slot)
			(*slot)->outdated =
				true; /* of another thread, or program, by that number */
		return NULL;
	}
	if (slot && !*slot && (*slot = calloc(1, sizeof(**slot)))) {
		(*slot)->work = (struct work){ .run = run_read,
					       .done = finish_read,
					       .discard = free_reading };
		(*slot)->opener = gaps->opener;
		(*slot)->tid = thread->tid;
		(*slot)->counter_fd = -1;
		(*slot)->used_ns = perf_clock_now_ns();
	}
	return slot ? *slot : NULL;
}

/* Whether no signal came between the read and the time. The counter is asked once a sweep. */
static bool is_same_signal(struct stack_reading *reading, uint64_t time_ns)
{
	uint64_t now_ns, n_signals;

	if (time_ns <= reading->quiet_ns)
		return true;
	now_ns = perf_clock_now_ns();
	if (!count_signals(reading, &n_signals) || n_signals != reading->n_signals) {
		reading->copy.size = 0;
		return false;
	}
	reading->used_ns = reading->quiet_ns = now_ns;
	return true;
}

static const struct stack_copy *find_interrupted(struct stack_gaps *gaps,
						 struct stack_reading *reading, uint64_t sp,
						 uint64_t time_ns, uint32_t wanted_bytes)
{
	if (reading->copy.size > 0 && reading->copy.address == sp &&
	    is_same_signal(reading, time_ns))
		return &reading->copy;
	/* Most handlers have returned long since. One that is sampled twice may not have. */
	if (reading->interrupted_sp == sp)
		start_read(gaps, reading, true, sp, wanted_bytes);
	reading->interrupted_sp = sp;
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
		return find_interrupted(gaps, reading, gap->interrupted_sp, time_ns, wanted_bytes);
	start_read(gaps, reading, false, gap->copy_end, omitted_bytes);
	return NULL;
}

void stack_gaps_tidy(struct stack_gaps *gaps, uint64_t now_ns)
{
	if (gaps->readers)
		work_queue_collect(gaps->readers);
	for (size_t i = 0; i < ARRAY_SIZE(gaps->readings); i++) {
		struct stack_reading *reading = gaps->readings[i];

		if (!reading || reading->busy || reading->used_ns + IDLE_LIFE_NS > now_ns)
			continue;
		if (reading->counter_fd < 0) {
			free(take_ptr(gaps->readings[i]));
			continue;
		}
		/* Closing the last event of a tracepoint waits for an RCU grace period. */
		reading->busy = reading->outdated = true;
		reading->work.run = close_counter;
		work_queue_submit(gaps->readers, &reading->work);
	}
}

void stack_gaps_done(struct stack_gaps *gaps)
{
	if (gaps->readers)
		work_queue_settle(gaps->readers, PATIENCE_NS);
	for (size_t i = 0; i < ARRAY_SIZE(gaps->readings); i++)
		if (gaps->readings[i] && !gaps->readings[i]->busy)
			free_reading(&gaps->readings[i]->work);
	work_queue_free(gaps->readers);
}
