/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/sampling_trial.h"

#include "base/cleanup.h"
#include "base/error.h"
#include "capture/perf_opener.h"
#include "event/event.h"
#include "event/placement.h"

/* Long enough for every PMU's minimum. The event is never enabled. */
#define TRIAL_PERIOD (1 << 20)

/* On a CPU of its PMU, or without the privilege for that on this thread. */
static int try_open(const struct perf_opener *opener, const struct event *event, uint64_t period,
		    int group_fd)
{
	struct perf_open_request request = {
		.attr = event->attr,
		.pid = -1,
		.cpu = MAX(cpu_list_next(&event->cpus, 0), 0),
		.group_fd = group_fd,
	};
	int fd;

	request.attr.disabled = true;
	request.attr.freq = false;
	request.attr.sample_period = period;
	fd = opener->open(opener, &request);
	if (fd != -EACCES || event->uncore)
		return fd;
	request.pid = 0;
	request.attr.exclude_kernel = true;
	return opener->open(opener, &request);
}

static int try_alone(const struct perf_opener *opener, const struct event *event, uint64_t period)
{
	_cleanup_close_ int fd = try_open(opener, event, period, -1);

	return MIN(fd, 0);
}

static bool is_refusal(int code)
{
	return code == -EINVAL || code == -EOPNOTSUPP;
}

static bool only_counts(const struct perf_opener *opener, const struct event *event)
{
	struct event plain = *event;

	if (event->attr.type < PERF_TYPE_MAX || event_is_core(event))
		return false;
	plain.attr.exclude_user = plain.attr.exclude_kernel = plain.attr.exclude_hv = false;
	plain.attr.exclude_guest = plain.attr.precise_ip = 0;
	return is_refusal(try_alone(opener, &plain, TRIAL_PERIOD)) &&
	       try_alone(opener, &plain, 0) == 0;
}

static bool group_opens(const struct perf_opener *opener, const struct event *events, size_t count)
{
	_cleanup_free_ int *fds = calloc(count, sizeof(*fds));
	size_t n_open = 0;
	int fd = 0;

	while (fds && fd >= 0 && n_open < count) {
		fd = try_open(opener, &events[n_open], TRIAL_PERIOD, n_open ? fds[0] : -1);
		if (fd >= 0)
			fds[n_open++] = fd;
	}
	while (n_open)
		close(fds[--n_open]);
	return fd != -EINVAL && fd != -ENOSPC;
}

static int settle_group(const struct perf_opener *opener, struct event_list *list, size_t first,
			size_t end, struct error *err)
{
	struct event *events = &list->events[first];
	int r = placement_fit(events, end - first, err);

	if (r < 0 && !events->weak) {
		error_remedy(err, "leave the braces out, or add :W to let the events take turns");
		return r;
	}
	if (events->weak && (r < 0 || !group_opens(opener, events, end - first)))
		for (size_t i = first; i < end; i++)
			list->events[i].leader = i;
	return 0;
}

int sampling_trial(const struct perf_opener *opener, struct event_list *list, struct error *err)
{
	int r = 0;

	for (struct event *event = list->events; event < list->events + list->count; event++) {
		bool is_read = event->sample_read && event != &list->events[event->leader];

		if (is_read && event->attr.type == PERF_TYPE_TRACEPOINT)
			return error_say(err, -EINVAL,
					 "with :S, the tracepoint %s must lead its group",
					 event->name);
		if ((!is_read || event->uncore) && only_counts(opener, event)) {
			error_say(err, -EOPNOTSUPP, "%s cannot be sampled: its unit only counts",
				  event->name);
			error_remedy(
				err,
				"use --count instead of -e, and read it with \"perfkeep counters\"");
			return -EOPNOTSUPP;
		}
		while (event->most_precise && event->attr.precise_ip &&
		       try_alone(opener, event, TRIAL_PERIOD) < 0)
			event->attr.precise_ip--;
	}
	for (size_t first = 0, end; r == 0 && first < list->count; first = end) {
		end = event_list_group_end(list, first);
		r = settle_group(opener, list, first, end, err);
	}
	return r;
}
