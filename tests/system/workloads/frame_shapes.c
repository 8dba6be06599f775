/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs once through each shape of stack frame that compilers and C libraries make, and exits. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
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

#ifdef __aarch64__
/* The vDSO's way back from a handler, which qemu-aarch64 lacks. Nor can that step two threads. */
void signal_return(void);
__asm__(".text; .globl signal_return; nop; signal_return: mov x8, #139; svc #0; .skip 64");

static void install_handler(void)
{
	enum {
		HAS_RESTORER = 0x04000000
	};
	unsigned long action[4] = { (long)handler, HAS_RESTORER, (long)signal_return };

	syscall(SYS_rt_sigaction, SIGUSR1, action, NULL, sizeof(long));
}

static void run_thread(void)
{
}
#else
static void install_handler(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
}

static void *thread(void *argument)
{
	return argument;
}

static void run_thread(void)
{
	pthread_t other;

	pthread_create(&other, NULL, thread, NULL);
	pthread_join(other, NULL);
}
#endif

int main(void)
{
	struct timespec now;

	realigned_frame(three);
	called_back();
	clock_gettime(CLOCK_MONOTONIC, &now);
	install_handler();
	kill(getpid(), SIGUSR1);
	run_thread();
	return 0;
}
