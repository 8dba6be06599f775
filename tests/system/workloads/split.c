/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* split SECONDS: spends three quarters of that CPU time in major(), and a quarter in minor(). */
#include <stdlib.h>
#include <time.h>

void major(double seconds);
void minor(double seconds);

static inline __attribute__((always_inline)) void spin(double seconds)
{
	double end = (double)clock() + seconds * CLOCKS_PER_SEC;

	while ((double)clock() < end)
		for (volatile int i = 0; i < 100000; i++)
			;
}

__attribute__((weak)) void major(double seconds)
{
	spin(seconds * 3 / 4);
}

__attribute__((weak)) void minor(double seconds)
{
	spin(seconds / 4);
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

	major(seconds);
	minor(seconds);
	return 0;
}
