/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * bare_timer CPU HZ: has cpu-clock interrupt that CPU and record nothing, says so, and ends with
 * its input.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.freq = 1,
	};

	if (argc != 3)
		return 2;
	attr.sample_freq = strtoul(argv[2], NULL, 10);
	if (syscall(SYS_perf_event_open, &attr, -1, strtol(argv[1], NULL, 10), -1, 0) < 0)
		return 1;
	puts("started");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
