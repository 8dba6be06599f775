/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * many_threads COUNT [NAME]: starts that many threads and says so. On a line of input, each takes
 * one page fault in touch(), and the program says that too. It ends with its input.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_barrier_t gate;

void touch(volatile char *page);

__attribute__((weak)) void touch(volatile char *page)
{
	*page = 1;
}

static void *run(__attribute__((unused)) void *argument)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	pthread_barrier_wait(&gate);
	pthread_barrier_wait(&gate);
	touch(page);
	pthread_barrier_wait(&gate);
	pause();
	return NULL;
}

static void pass_gate_and_say(const char *line)
{
	pthread_barrier_wait(&gate);
	puts(line);
	fflush(stdout);
	while (getchar() > '\n')
		;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	pthread_attr_t small_stack;
	pthread_t thread;

	if (argc > 2)
		prctl(PR_SET_NAME, argv[2]);
	(void)*(volatile const char *)touch;
	pthread_barrier_init(&gate, NULL, count + 1);
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, 128 * 1024);
	for (long i = 0; i < count; i++)
		if (pthread_create(&thread, &small_stack, run, NULL) != 0)
			return 1;
	pass_gate_and_say("started");
	pthread_barrier_wait(&gate);
	pass_gate_and_say("touched");
	return 0;
}
