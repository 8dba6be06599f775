/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* spawner COUNT RATE PROGRAM...: runs COUNT of the programs in turn, RATE a second. */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct timespec due;
	long count, rate;

	if (argc < 4)
		return 2;
	count = strtol(argv[1], NULL, 10);
	rate = strtol(argv[2], NULL, 10);
	clock_gettime(CLOCK_MONOTONIC, &due);
	for (long i = 0; i < count; i++) {
		char *words[] = { argv[3 + i % (argc - 3)], NULL };

		if (posix_spawnp(NULL, words[0], NULL, NULL, words, environ) != 0)
			return 1;
		while (waitpid(-1, NULL, WNOHANG) > 0)
			;
		due.tv_nsec += 1000000000 / rate;
		due.tv_sec += due.tv_nsec / 1000000000;
		due.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
	}
	while (wait(NULL) > 0)
		;
	return 0;
}
