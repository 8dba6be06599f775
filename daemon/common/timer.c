/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "timer.h"

#include <stdbool.h>
#include <sys/timerfd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"

static int on_readable(_unused_ sd_event_source *source, int fd, _unused_ uint32_t events,
		       void *userdata)
{
	struct timer *timer = userdata;
	uint64_t n_expirations;

	/* There are none if it was set again after the loop had polled it. */
	if (read(fd, &n_expirations, sizeof(n_expirations)) > 0)
		timer->fire(timer->context);
	return 0;
}

int timer_init(struct timer *timer, sd_event *loop, void (*fire)(void *context), void *context)
{
	_cleanup_close_ int fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	int r = fd < 0 ? negative_errno() :
			 sd_event_add_io(loop, &timer->source, fd, EPOLLIN, on_readable, timer);

	if (r < 0)
		return r;
	sd_event_source_set_io_fd_own(timer->source, true);
	take_fd(fd);
	timer->fire = fire;
	timer->context = context;
	return 0;
}

void timer_done(struct timer *timer)
{
	sd_event_source_disable_unref(take_ptr(timer->source));
}

/* It cannot fail on a timerfd and valid times. */
static void set(struct timer *timer, uint64_t delay_ns, uint64_t interval_ns)
{
	const struct itimerspec times = { .it_value = timespec_from_ns(delay_ns),
					  .it_interval = timespec_from_ns(interval_ns) };

	timerfd_settime(sd_event_source_get_io_fd(timer->source), 0, &times, NULL);
}

void timer_once(struct timer *timer, uint64_t delay_ns)
{
	set(timer, MAX(delay_ns, 1), 0);
}

void timer_every(struct timer *timer, uint64_t interval_ns)
{
	set(timer, interval_ns, interval_ns);
}

void timer_cancel(struct timer *timer)
{
	set(timer, 0, 0);
}
