/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs once through each shape of stack frame that compilers and C libraries make, and exits. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION static __attribute__((noinline))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static volatile int total, three = 3;

FUNCTION int leaf(int n)
{
	return n * three;
}

FUNCTION int tail_call(int n)
{
	return leaf(n + 1);
}

FUNCTION int recursive(int n)
{
	int result = n ? recursive(n - 1) : tail_call(n);

	KEEP(&result);
	return result;
}

FUNCTION void large_frame(void)
{
	char bytes[9000];

	KEEP(bytes);
	total += recursive(three);
}

FUNCTION void variable_frame(int size)
{
	KEEP(alloca(size));
	large_frame();
	total++;
}

/* GCC describes this one with DWARF expressions. */
FUNCTION void realigned_frame(int size)
{
	_Alignas(64) char bytes[64];

	KEEP(bytes);
	KEEP(alloca(size));
	variable_frame(size);
	total++;
}

static int compare(const void *a, const void *b)
{
	return leaf(*(const int *)a) - leaf(*(const int *)b);
}

FUNCTION void called_back(void)
{
	int numbers[] = { 3, 1, 2 };

	qsort(numbers, three, sizeof(*numbers), compare);
	total += numbers[0];
}

static void handler(int number)
{
	realigned_frame(number);
	total++;
}

static void *thread(void *argument)
{
	return argument;
}

int main(void)
{
	struct timespec now;
	pthread_t other;

	realigned_frame(three);
	called_back();
	clock_gettime(CLOCK_MONOTONIC, &now);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	kill(getpid(), SIGUSR1);
	pthread_create(&other, NULL, thread, NULL);
	pthread_join(other, NULL);
	return 0;
}
