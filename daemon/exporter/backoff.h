/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* backoff.h: how long to wait after each failure in a row. */
#pragma once

#include <stdint.h>

/* Set the bounds and zero the rest. */
struct backoff {
	uint64_t min_ns, max_ns;
	uint64_t step_ns;
	uint64_t debt_ns;
};

/* From half to the whole of a step that doubles, and no less than the receiver asked for. */
uint64_t backoff_next_ns(struct backoff *backoff, uint64_t asked_ns);
void backoff_reset(struct backoff *backoff);

/* A wait that falls due before the next request. */
void backoff_add_debt(struct backoff *backoff, uint64_t asked_ns);
uint64_t backoff_take_debt_ns(struct backoff *backoff);
