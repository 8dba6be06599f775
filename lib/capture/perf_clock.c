/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/perf_clock.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

static int64_t namespace_offset_ns;

static void read_namespace_offset(void)
{
	const char *fields;
	char text[256], *end;

	if (file_read_value(AT_FDCWD, "/proc/self/timens_offsets", text, sizeof(text)) < 0)
		return;
	fields = text_after(text, "monotonic");
	if (!fields)
		return;
	namespace_offset_ns = strtoll(fields, &end, 10) * (int64_t)NS_PER_SEC;
	namespace_offset_ns += strtoll(end, NULL, 10);
}

uint64_t perf_clock_now_ns(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_namespace_offset);
	return clock_now_ns(CLOCK_MONOTONIC) - namespace_offset_ns;
}

uint64_t perf_clock_wall_offset_ns(void)
{
	uint64_t before_ns, wall_ns;
	int tries = 0;

	/* Being preempted between the two clocks would pass for a step of one of them. */
	do {
		before_ns = perf_clock_now_ns();
		wall_ns = clock_now_ns(CLOCK_REALTIME);
	} while (perf_clock_now_ns() - before_ns > 100 * NS_PER_US && ++tries < 5);
	return wall_ns - before_ns;
}
