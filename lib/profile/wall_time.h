/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* wall_time.h: moments as people type them: "10m", "yesterday 14:03", ISO 8601, "@1798898580". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

struct error;

/* Since the epoch. The end is left out. */
struct time_range {
	uint64_t start_ns, end_ns;
};

#define TIME_RANGE_ALL ((struct time_range){ 0, UINT64_MAX })

/*
 * A time of day alone is the latest such time up to now. But if since, which may be NULL, is a
 * calendar time, it belongs to that day or to the night that follows.
 */
int wall_time_parse(const char *text, const char *since, uint64_t now_ns, uint64_t *ret_ns,
		    struct error *err);
/* Either text may be NULL, for an open end. */
int time_range_parse(const char *since, const char *until, uint64_t now_ns, struct time_range *ret,
		     struct error *err);

static inline bool time_range_has(struct time_range range, uint64_t ns)
{
	return ns >= range.start_ns && ns < range.end_ns;
}

static inline bool time_range_is_all(struct time_range range)
{
	return range.start_ns == 0 && range.end_ns == UINT64_MAX;
}

/* Empty, with start_ns == end_ns, if they do not meet. */
struct time_range time_range_intersect(struct time_range a, struct time_range b);

/* Makes *span, which is zero at first, take in the time. */
static inline void time_range_extend(struct time_range *span, struct time_range time)
{
	span->start_ns = span->end_ns ? MIN(span->start_ns, time.start_ns) : time.start_ns;
	span->end_ns = MAX(span->end_ns, time.end_ns);
}

static inline uint64_t time_range_length(struct time_range range)
{
	return range.end_ns - range.start_ns;
}
