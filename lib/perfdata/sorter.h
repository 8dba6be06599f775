/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * sorter.h: puts the records of perf's files, which come ring by ring, in time order.
 *
 * perf ends each sweep of its rings with a marker. Nothing that follows a marker is older than the
 * newest record before the previous one, so two sweeps are all that has to be kept.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "base/buffer.h"

/* Past this, the older half is released without waiting for a marker. */
#define SORTER_MAX_BYTES (256 << 20)

struct sorter_entry;

/* Zero-initialise it. */
struct sorter {
	struct buffer records, spare;
	struct sorter_entry *entries;
	size_t count, capacity;
	size_t n_released, n_taken;
	uint64_t newest_ns, round_newest_ns;
};

/* Copies the record. Take all that was released first. */
int sorter_add(struct sorter *sorter, const struct perf_event_header *record, uint64_t time_ns);
void sorter_end_round(struct sorter *sorter);
void sorter_release_all(struct sorter *sorter);
/* The next released record, which lasts until the next sorter_add(), or NULL. */
const struct perf_event_header *sorter_take(struct sorter *sorter);
void sorter_done(struct sorter *sorter);
