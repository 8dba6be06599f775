/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * interruptions SECONDS: call_paths with frames of a usual size, which does nothing but read the
 * clock. In the end it prints the start and length of each gap between two readings, in ns.
 */
#include <stdio.h>
#include <time.h>

#define MIN_GAP_NS 1500
#define MAX_GAPS (1 << 18)

static struct {
	long long start_ns, length_ns;
} gaps[MAX_GAPS];
static int n_gaps;

static long long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static __attribute__((noinline)) void watch_clock(void)
{
	long long before_ns = now_ns();

	for (int i = 0; i < 2000; i++) {
		long long after_ns = now_ns();

		if (after_ns - before_ns >= MIN_GAP_NS && n_gaps < MAX_GAPS) {
			gaps[n_gaps].start_ns = before_ns;
			gaps[n_gaps++].length_ns = after_ns - before_ns;
		}
		before_ns = after_ns;
	}
}

static __attribute__((destructor)) void print_gaps(void)
{
	for (int i = 0; i < n_gaps; i++)
		printf("%lld %lld\n", gaps[i].start_ns, gaps[i].length_ns);
}

#define WORK()                                                   \
	do {                                                     \
		char locals[192];                                \
                                                                 \
		__asm__ volatile("" : : "r"(locals) : "memory"); \
		watch_clock();                                   \
	} while (0)
#include "call_paths.c" /* NOLINT(bugprone-suspicious-include) */
