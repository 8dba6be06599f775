/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * store_clock.h: the time by which segments age. It runs with the wall clock but takes none of its
 * steps, so that a wrong date neither wipes the store nor keeps it for ever. Not thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/identity.h"

#define STORE_CLOCK_MAX_ERAS 8

struct clock_reading {
	char boot_id[BOOT_ID_SIZE];
	int64_t boot_ns; /* CLOCK_BOOTTIME */
	int64_t wall_ns;
};

/* A stretch of the store's time in which the wall clock did not step. Neighbours overlap. */
struct clock_era {
	int64_t start_ns, end_ns;
	int64_t wall_offset_ns;
};

struct store_clock {
	struct clock_reading last;
	struct clock_era eras[STORE_CLOCK_MAX_ERAS]; /* the present one first */
	size_t n_eras;
};

struct clock_reading clock_reading_take(void);

/*
 * Goes on from the store's "clock" file, or starts at the wall clock if there is none. A host that
 * seems to have been off for longer than max_absence_ns is taken to have a wrong date.
 * This and store_clock_advance() return by how much the wall clock has stepped.
 */
int64_t store_clock_load(struct store_clock *clock, int store_fd, const struct clock_reading *now,
			 uint64_t max_absence_ns);
int64_t store_clock_advance(struct store_clock *clock, const struct clock_reading *now);
int store_clock_save(const struct store_clock *clock, int store_fd);

static inline int64_t store_clock_now_ns(const struct store_clock *clock)
{
	return clock->eras[0].end_ns;
}

/* When the wall clock showed that time; the last time, if it did so more than once. */
int64_t store_clock_from_wall_ns(const struct store_clock *clock, int64_t wall_ns);
