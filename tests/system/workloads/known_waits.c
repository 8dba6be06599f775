/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * known_waits KIND N: waits, then prints for each function how long it was off its CPU, in ns.
 *
 *	calls N		sleeps, waits for a mutex and reads a pipe, N times each
 *	naps N		sleeps N times each for 100 us and for 300 us
 *	crowd N		computes for N ms, on a CPU that another thread wants too
 *	hang N		starts N threads that wait for good, prints a line, and reads its input
 *	ping-pong N	passes a byte N times to and fro on one CPU, and prints the time that took
 */
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000
#define FRAME __attribute__((noinline))
/* The clocks are read within the function, so that a preemption there is its own too. */
#define TIMED(work)                                                     \
	do {                                                            \
		static uint64_t total_ns;                               \
		static long n_calls;                                    \
		total_ns -= now_ns(CLOCK_MONOTONIC);                    \
		total_ns += now_ns(CLOCK_THREAD_CPUTIME_ID);            \
		(work);                                                 \
		total_ns -= now_ns(CLOCK_THREAD_CPUTIME_ID);            \
		total_ns += now_ns(CLOCK_MONOTONIC);                    \
		if (++n_calls == count)                                 \
			printf("%s %" PRIu64 "\n", __func__, total_ns); \
	} while (0)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static int there[2], back[2];
static long count;
static volatile long sink; /* keeps calls from becoming jumps */

static uint64_t now_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

static void doze(long ns)
{
	sink += nanosleep(&(struct timespec){ .tv_nsec = ns }, NULL);
}

static void read_byte(int fd)
{
	sink += read(fd, &(char){ 0 }, 1);
}

static void spin(long ms)
{
	for (uint64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + ms * MS;
	     now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;)
		for (int i = 0; i < 100000; i++)
			sink++;
}

static FRAME void wait_asleep(void)
{
	TIMED(doze(30 * MS));
}

static FRAME void wait_for_mutex(void)
{
	TIMED(pthread_mutex_lock(&mutex));
	sink += pthread_mutex_unlock(&mutex);
}

static FRAME void wait_for_pipe(void)
{
	TIMED(read_byte(there[0]));
}

static FRAME void short_nap(void)
{
	TIMED(doze(100000));
}

static FRAME void longer_nap(void)
{
	TIMED(doze(300000));
}

static FRAME void compute(void)
{
	TIMED(spin(1));
}

static FRAME void *hang(void *unused)
{
	sink += pthread_barrier_wait(&barrier);
	sink += pause();
	return unused;
}

static pthread_t start(void *(*function)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, NULL))
		exit(1);
	return thread;
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus = {};

	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void *keep_waiting(void *unused)
{
	for (long i = 0; i < count; i++) {
		pthread_mutex_lock(&mutex);
		pthread_barrier_wait(&barrier);
		doze(40 * MS);
		pthread_mutex_unlock(&mutex);
		doze(60 * MS);
		sink += write(there[1], "", 1);
		pthread_barrier_wait(&barrier);
	}
	return unused;
}

static void calls(void)
{
	pthread_barrier_init(&barrier, NULL, 2);
	start(keep_waiting);
	for (long i = 0; i < count; i++) {
		wait_asleep();
		pthread_barrier_wait(&barrier);
		wait_for_mutex();
		wait_for_pipe();
		pthread_barrier_wait(&barrier);
	}
}

static FRAME void naps(void)
{
	for (long i = 0; i < count; i++) {
		short_nap();
		longer_nap();
	}
}

static void *compete(void *unused)
{
	for (;;)
		sink++;
	return unused;
}

static void crowd(void)
{
	stay_on_this_cpu();
	start(compete);
	for (long i = 0; i < count; i++)
		compute();
}

static void hang_all(void)
{
	pthread_barrier_init(&barrier, NULL, count + 1);
	for (long i = 0; i < count; i++)
		start(hang);
	pthread_barrier_wait(&barrier);
	puts("hanging");
	fflush(stdout);
	read_byte(STDIN_FILENO);
}

static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1;)
		sink += write(back[1], &byte, 1);
	return unused;
}

static void ping_pong(void)
{
	uint64_t start_ns;

	stay_on_this_cpu();
	start(echo);
	start_ns = now_ns(CLOCK_MONOTONIC);
	for (long i = 0; i < count; i++) {
		sink += write(there[1], "", 1);
		read_byte(back[0]);
	}
	printf("ping_pong %" PRIu64 "\n", now_ns(CLOCK_MONOTONIC) - start_ns);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = { { "calls", calls },
		      { "naps", naps },
		      { "crowd", crowd },
		      { "hang", hang_all },
		      { "ping-pong", ping_pong } };

	if (argc != 3 || pipe(there) < 0 || pipe(back) < 0)
		return 2;
	count = strtol(argv[2], NULL, 10);
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++)
		if (strcmp(argv[1], kinds[i].name) == 0) {
			kinds[i].run();
			return 0;
		}
	return 2;
}
