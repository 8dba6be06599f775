/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Causes an exact number of events.
 *
 * usage: known_events faults|writes|seeks COUNT [PER_SECOND]
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define BURST 1000

volatile long watched;

static void fault(void)
{
	static char *page;

	page = page ?: mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*(volatile char *)page = 1;
	madvise(page, 1, MADV_DONTNEED);
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	double rate = argc > 3 ? strtod(argv[3], NULL) : 0, start = seconds();

	for (long i = 0; i < count; i++) {
		if (strcmp(argv[1], "faults") == 0)
			fault();
		else if (strcmp(argv[1], "writes") == 0)
			watched = i;
		else
			lseek(-1, i, SEEK_SET);
		while (rate && i % BURST == 0 && (seconds() - start) * rate < i)
			;
	}
	return count > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
