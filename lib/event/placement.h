/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* placement.h: whether events can be on a unit's counters at the same time. */
#pragma once

#include <stddef.h>

struct error;
struct event;

/*
 * Returns 0, having given each event the config for a counter of its own, or -ENOSPC. Events whose
 * counters are not known are left for the kernel to judge.
 */
int placement_fit(struct event *events, size_t count, struct error *err);
