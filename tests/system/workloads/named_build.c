/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * usage: named_build LABEL MILLISECONDS [PROGRAM...]
 *
 * Spins, for ever if for 0 ms, in a function whose name is given with -DNAME, and then execs
 * PROGRAM. Builds differ in nothing but that symbol. The thread is called LABEL meanwhile, so that
 * a sample tells which build ran, whatever its frames are called.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#ifndef NAME
#define NAME spin
#endif

static volatile long total;

static __attribute__((noinline, used)) void NAME(void)
{
	for (int i = 0; i < 100000; i++)
#ifdef CALL_LIBRARY
		total += labs(i);
#elif defined(CALL_VDSO)
		total += clock_gettime(CLOCK_MONOTONIC_COARSE, &(struct timespec){});
#else
		total += i;
#endif
}

int main(int argc, char **argv)
{
	clock_t length = strtol(argv[2], NULL, 10) * CLOCKS_PER_SEC / 1000, start = clock();

	prctl(PR_SET_NAME, argv[1]);
	puts("ready");
	fflush(stdout);
	while (!length || clock() - start < length)
		NAME();
	prctl(PR_SET_NAME, "finished");
	return argc > 3 ? execv(argv[3], argv + 3) : 0;
}
