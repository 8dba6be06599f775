/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * timer.h: calls a function from the event loop after a delay. For the loop's thread.
 *
 * sd-event's own timers have absolute deadlines. libfaketime shifts those even on the monotonic
 * clock, and the loop fails when one goes negative. These are relative, and so indifferent to it.
 */
#pragma once

#include <systemd/sd-event.h>

/* Zero-initialise it. It must not move. */
struct timer {
	sd_event_source *source;
	void (*fire)(void *context);
	void *context;
};

/* It is idle until it is set. */
int timer_init(struct timer *timer, sd_event *loop, void (*fire)(void *context), void *context);
void timer_done(struct timer *timer);

/* Each replaces what was set before, even if that is due. */
void timer_once(struct timer *timer, uint64_t delay_ns);
void timer_every(struct timer *timer, uint64_t interval_ns);
void timer_cancel(struct timer *timer);
