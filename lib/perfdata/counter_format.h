/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * counter_format.h: how counts are stored. Each reading is a sample whose period is the count, of
 * an event with neither period nor frequency. The samples of one interval have the same time.
 *
 * PERFDATA_FEATURE_COUNTERS holds a JSON object. "events" maps each name to its scale, unit and
 * snapshot; "metrics" is an array of what metric_resolve() gives.
 */
#pragma once

#include <stdint.h>

/* A sample's PERF_SAMPLE_RAW, which perf passes over. */
struct counter_detail {
	uint32_t size; /* of the rest */
	int32_t socket; /* -1 for threads */
	uint64_t interval_ns; /* that ends at the sample's time */
	uint64_t counted_ns; /* the part of it for which the event had a counter */
};
