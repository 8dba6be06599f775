/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* perf_clock.h: the clock that stamps records. It is CLOCK_MONOTONIC outside any time namespace. */
#pragma once

#include <stdint.h>

uint64_t perf_clock_now_ns(void);
/* What to add to such a time to get the wall clock's, as the two stand now. */
uint64_t perf_clock_wall_offset_ns(void);
