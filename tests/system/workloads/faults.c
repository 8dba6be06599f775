/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* faults COUNT [PAUSE_US]: takes exactly COUNT page faults in touch(), pausing after every 256. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define BATCH 256

__attribute__((noinline, weak)) void touch(volatile char *page);

void touch(volatile char *page)
{
	*page = 1;
}

int main(int argc, char **argv)
{
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	long pause_us = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	size_t page_size = getpagesize(), size = BATCH * page_size;
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return 1;
	/* One fault must bring in one page, and none may be for touch()'s own code. */
	madvise(pages, size, MADV_NOHUGEPAGE);
	(void)*(volatile const char *)touch;

	for (long i = 0; i < count; i++) {
		touch(pages + i % BATCH * page_size);
		if (i % BATCH < BATCH - 1)
			continue;
		madvise(pages, size, MADV_DONTNEED);
		if (pause_us)
			usleep(pause_us);
	}
	return 0;
}
