/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * rate_scale.h: keeps the weights of samples right while a recording runs below its frequency.
 *
 * PERF_EVENT_IOC_PERIOD falls short in two ways. A clock event goes on reporting the period that it
 * was opened with, so its samples are weighed here. And the copies that threads have inherited are
 * not reached, so where threads are followed the kernel is left alone, and samples are thinned.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct event_list;
struct sample;

/* Zero-initialise it. Times are perf_clock.h's. */
struct rate_scale {
	uint64_t changed_ns; /* 0 if it never has */
	double share, share_before;
	bool thins;
};

void rate_scale_change(struct rate_scale *scale, double share, bool thins, uint64_t now_ns);
/* The sample's period, or 0 to leave it out. The same sample always gets the same answer. */
uint64_t rate_scale_weigh(const struct rate_scale *scale, const struct event_list *events,
			  size_t event, const struct sample *sample);
