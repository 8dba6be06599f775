/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * leader_sampling.h: groups with the modifier S. Only the leader samples, and each of its samples
 * holds the values of all members. Here those become a sample for each member, with the leader's
 * stack and the member's increase as its period, so that nothing further on need know. Not
 * thread-safe.
 */
#pragma once

#include <stdbool.h>

#include "capture/ring_merge.h"

struct event_ids;
struct event_list;
struct leader_sampling;

bool leader_sampling_is_wanted(const struct event_list *list);
/* Turns the attr of the samples that an event is to yield into the one to open it with. */
void leader_sampling_adjust(const struct event_list *list, size_t index,
			    struct perf_event_attr *attr);

/* Borrows the list and the ids. NULL when out of memory. */
struct leader_sampling *leader_sampling_new(const struct event_list *list,
					    const struct event_ids *ids, bool inherited,
					    struct record_sink onward);
void leader_sampling_free(struct leader_sampling *s);
struct record_sink leader_sampling_sink(struct leader_sampling *s);
