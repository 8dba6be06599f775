/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* clock.h: time in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS (1000 * NS_PER_US)
#define NS_PER_SEC (1000 * NS_PER_MS)
#define NS_PER_MIN (60 * NS_PER_SEC)
#define NS_PER_HOUR (60 * NS_PER_MIN)
#define NS_PER_DAY (24 * NS_PER_HOUR)

static inline uint64_t timespec_to_ns(struct timespec ts)
{
	return (uint64_t)ts.tv_sec * NS_PER_SEC + ts.tv_nsec;
}

static inline struct timespec timespec_from_ns(uint64_t ns)
{
	return (struct timespec){ .tv_sec = ns / NS_PER_SEC, .tv_nsec = ns % NS_PER_SEC };
}

static inline uint64_t clock_now_ns(clockid_t clock)
{
	struct timespec ts = {};

	clock_gettime(clock, &ts);
	return timespec_to_ns(ts);
}
