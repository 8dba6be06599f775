/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* counter_series.h: stored counts, added up by interval and place, and the metrics over them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct error;
struct scan;

enum counter_place {
	COUNTER_BY_SOCKET,
	COUNTER_BY_CPU,
	COUNTER_BY_HOST,
};

/* The strings last for the call. */
struct counter_row {
	uint64_t time_ns; /* of the interval's end */
	uint64_t interval_ns;
	const char *host;
	int place; /* a socket or CPU, or -1 for all */
	const char *name, *unit;
	bool is_metric;
	bool is_level; /* an event that is read, not added up */
	double value; /* NaN if nothing was counted, or a formula divides by zero */
	double per_second; /* NaN for metrics and levels */
	double counted; /* the share of the time that the value rests on */
};

struct counter_query {
	enum counter_place by;
	bool total; /* one interval for the whole selection */
	void (*take)(const struct counter_row *row, void *context);
	void *context;
};

/* Gives the rows by host, then by time, then by place. -ENODATA if the selection has no counts. */
int counter_series_scan(struct scan *scan, const struct counter_query *query, struct error *err);
