/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "backoff.h"

#include <sys/random.h>

#include "base/clock.h"
#include "base/macros.h"

/* A longer Retry-After is more likely a date from a wrong clock. */
#define MAX_ASKED_NS NS_PER_HOUR

uint64_t backoff_next_ns(struct backoff *backoff, uint64_t asked_ns)
{
	uint64_t half_ns, random;

	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
		random = clock_now_ns(CLOCK_MONOTONIC);
	backoff->step_ns = CLAMP(2 * backoff->step_ns, backoff->min_ns, backoff->max_ns);
	half_ns = backoff->step_ns / 2;
	/* On top of what was asked for too, or a fleet would come back all at once. */
	return MAX(half_ns, MIN(asked_ns, MAX_ASKED_NS)) + random % (half_ns + 1);
}

void backoff_reset(struct backoff *backoff)
{
	backoff->step_ns = 0;
}

void backoff_add_debt(struct backoff *backoff, uint64_t asked_ns)
{
	backoff->debt_ns = backoff_next_ns(backoff, asked_ns);
}

uint64_t backoff_take_debt_ns(struct backoff *backoff)
{
	uint64_t ns = backoff->debt_ns;

	backoff->debt_ns = 0;
	return ns;
}
