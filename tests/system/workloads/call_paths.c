/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * call_paths SECONDS: spins at the ends of call paths 10 to 40 functions deep. As in a real
 * program, each function has one usual callee and two rare ones, so some paths are hot and most are
 * new.
 */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define N_FUNCTIONS 256
#ifndef WORK
#define WORK()                         \
	for (int i = 0; i < 2000; i++) \
	sink += i
#endif

static void (*const functions[N_FUNCTIONS])(int depth);
static uint64_t seed = 1;
static volatile unsigned sink;

static inline __attribute__((always_inline)) unsigned random_below(unsigned limit)
{
	seed = seed * 6364136223846793005 + 1442695040888963407;
	return (seed >> 33) % limit;
}

static inline __attribute__((always_inline)) void step(unsigned self, int depth)
{
	unsigned dice = random_below(100), callee = (dice >= 90) + (dice >= 97);

	if (depth > 1)
		functions[(self * 37 + callee * 101 + 11) % N_FUNCTIONS](depth - 1);
	else
		WORK();
	sink += self;
}

/* clang-format off */
#define FOUR(X, n) X(n##0) X(n##1) X(n##2) X(n##3)
#define SIXTEEN(X, n) FOUR(X, n##0) FOUR(X, n##1) FOUR(X, n##2) FOUR(X, n##3)
#define SIXTY_FOUR(X, n) SIXTEEN(X, n##0) SIXTEEN(X, n##1) SIXTEEN(X, n##2) SIXTEEN(X, n##3)
#define ALL(X) SIXTY_FOUR(X, 0) SIXTY_FOUR(X, 1) SIXTY_FOUR(X, 2) SIXTY_FOUR(X, 3)
#define DEFINE(n) static void function_##n(int depth) { step(__COUNTER__, depth); }
#define NAME(n) function_##n,

ALL(DEFINE)
static void (*const functions[N_FUNCTIONS])(int depth) = { ALL(NAME) };
/* clang-format on */

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

	while ((double)clock() < seconds * CLOCKS_PER_SEC)
		for (int i = 0; i < 1000; i++)
			functions[random_below(4)](10 + (int)random_below(31));
	return 0;
}
