/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* pressure.h: a threshold on the time for which the host's tasks are stalled (PSI). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PRESSURE_MAX_TRIGGERS 8

struct error;

struct pressure_trigger {
	const char *resource; /* "cpu", "memory" or "io" */
	const char *scope; /* "some" or "full" */
	uint64_t stall_ns, window_ns;
};

/* The stall totals half a window and a whole window ago. Zero-initialise it. */
struct pressure_history {
	uint64_t totals_ns[2];
	bool has_begun;
};

/* "cpu some 200ms/2s" */
int pressure_trigger_parse(const char *text, struct pressure_trigger *ret, struct error *err);
/* The stall time since boot. */
int pressure_read(const struct pressure_trigger *trigger, uint64_t *ret_ns, struct error *err);
/* Call it every half window. Returns whether the last window is at the threshold or over. */
bool pressure_history_add(struct pressure_history *history, const struct pressure_trigger *trigger,
			  uint64_t total_ns);
