/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* busy_threads COUNT: starts that many threads. Once all are there, each works a little in turn. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#define AT_ONCE 4
#define TURNS 2

static pthread_barrier_t gate;
static sem_t room;

static __attribute__((noinline)) void work(void)
{
	for (volatile int i = 0; i < 100000; i++)
		;
}

static void *run(void *argument)
{
	for (int turn = 0; turn < TURNS; turn++) {
		pthread_barrier_wait(&gate);
		sem_wait(&room);
		work();
		sem_post(&room);
	}
	return argument;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small_stack;

	pthread_barrier_init(&gate, NULL, count);
	sem_init(&room, 0, AT_ONCE);
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 128 * 1024);
	for (long i = 0; i < count; i++)
		if (!threads || pthread_create(&threads[i], &small_stack, run, NULL) != 0)
			exit(1);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	return 0;
}
