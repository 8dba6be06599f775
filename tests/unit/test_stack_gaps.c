/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/work_queue.h"
#include "capture/perf_clock.h"
#include "capture/perf_opener.h"
#include "capture/ring.h"
#include "capture/sample.h"
#include "capture/signal_log.h"
#include "process/process_table.h"
#include "record/stack_gaps.h"
#include "testing.h"
#include "unwind/unwinder.h"

#define PAGE ((size_t)getpagesize())
#define RECORD_BYTES 16
#define WANTED_BYTES (60 * KIB)

static struct ring last_cpu;

/* Stands in for the kernel, with a file that can be mapped as a ring. */
static int open_model(_unused_ const struct perf_opener *opener,
		      const struct perf_open_request *request)
{
	int fd = memfd_create("ring", MFD_CLOEXEC);

	assert_int_equal(request->pid, -1); /* or a process could stall the opener */
	assert_int_equal(ftruncate(fd, 2 * PAGE), 0);
	ring_done(&last_cpu);
	assert_int_equal(ring_map(&last_cpu, fd, PAGE, false), 0);
	return fd;
}

static int refuse(_unused_ const struct perf_opener *opener,
		  _unused_ const struct perf_open_request *request)
{
	return -EACCES;
}

static void deliver(uint32_t type, uint32_t tid, size_t count)
{
	const struct {
		struct perf_event_header header;
		uint32_t pid, tid;
	} record = { { type, 0, RECORD_BYTES }, 1, tid };

	while (count--) {
		assert_true(ring_append(&last_cpu, &record.header));
		ring_release(&last_cpu, ring_head(&last_cpu));
	}
}

static void add_up(void *sum, uint32_t tid)
{
	*(uint32_t *)sum += tid;
}

TEST(test_the_log_tells_each_signal_once_or_that_it_missed_some)
{
	struct signal_log *log;
	uint32_t sum = 0;

	assert_int_equal(signal_log_new(&(struct perf_opener){ .open = open_model }, 1, &log), 0);
	for (uint32_t round = 1; round <= 3; round++) {
		deliver(PERF_RECORD_SAMPLE, 7, 200);
		assert_true(signal_log_read(log, add_up, &sum));
		assert_int_equal(sum, round * 7 * 200);
	}

	deliver(PERF_RECORD_SAMPLE, 7, PAGE / RECORD_BYTES + 1);
	assert_false(signal_log_read(log, add_up, &sum));
	deliver(PERF_RECORD_THROTTLE, 7, 1);
	assert_false(signal_log_read(log, add_up, &sum));
	assert_true(signal_log_read(log, add_up, &sum));
	signal_log_free(log);
}

/* Returns whether the sample led to a read, which is then complete. */
static bool take_sample(struct stack_gaps *gaps, struct thread *thread, struct unwind_gap gap)
{
	const struct sample_head head = { .time_ns = perf_clock_now_ns() };
	bool reads;

	assert_null(stack_gaps_mend(gaps, thread, &(struct sample){ .head = &head }, WANTED_BYTES,
				    &gap));
	thread->seen_ns = head.time_ns;
	reads = gaps->readers && work_queue_pending(gaps->readers);
	assert_true(!reads || work_queue_settle(gaps->readers, NS_PER_MIN));
	return reads;
}

TEST(test_only_a_handler_that_lasts_is_read_and_serves_only_if_watched)
{
	const struct perf_opener opener = { .open = refuse };
	struct stack_gaps gaps = { .opener = &opener };
	struct thread thread = { .tid = getpid() };
	const struct unwind_gap gap = { .interrupted_sp = (uintptr_t)__builtin_frame_address(0) };
	size_t n_reads = 0;

	for (int i = 0; i < 10; i++) {
		assert_false(take_sample(&gaps, &thread, gap));
		thread.seen_ns++; /* a sample outside the handler */
	}
	for (int i = 0; i < 10; i++)
		n_reads += take_sample(&gaps, &thread, gap);
	assert_int_equal(n_reads, 1);
	stack_gaps_done(&gaps);
}

static uint64_t workers_cpu_ns(void)
{
	uint64_t own_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);

	return clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns;
}

/* As in a process with 10,000 threads, whose stacks and guard pages all have to be listed. */
TEST(test_the_worker_rests_after_costly_reads)
{
	const size_t n_pages = 20000;
	char *pages = mmap(NULL, n_pages * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t top = (uintptr_t)__builtin_frame_address(0);
	uint64_t start_ns = perf_clock_now_ns(), before_ns = workers_cpu_ns();
	const struct unwind_gap hole = { .missing = top, .copy_end = top };
	struct stack_gaps gaps = {};
	struct thread thread = { .tid = getpid(), .had_stack_gap = true };

	for (size_t i = 0; i < n_pages; i += 2)
		assert_int_equal(mprotect(pages + i * PAGE, PAGE, PROT_READ), 0);
	for (int i = 0; i < 500 && take_sample(&gaps, &thread, hole); i++) {
		assert_in_range(workers_cpu_ns() - before_ns, 0,
				NS_PER_SEC / 2 + (perf_clock_now_ns() - start_ns) / 50);
		stack_gaps_tidy(&gaps, UINT64_MAX); /* makes room for the next thread */
	}
	assert_non_null(gaps.readers);
	stack_gaps_done(&gaps);
	munmap(pages, n_pages * PAGE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_log_tells_each_signal_once_or_that_it_missed_some),
		cmocka_unit_test(test_only_a_handler_that_lasts_is_read_and_serves_only_if_watched),
		cmocka_unit_test(test_the_worker_rests_after_costly_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
