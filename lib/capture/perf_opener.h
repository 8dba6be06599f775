/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* perf_opener.h: the one door to perf_event_open(), so that another process can hold its key. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

struct perf_open_request {
	struct perf_event_attr attr;
	int pid; /* a thread, -1 for all, or with is_cgroup a descriptor for a cgroup's directory */
	int cpu;
	int group_fd; /* or -1 */
	bool is_cgroup;
};

struct perf_opener {
	/* Returns a close-on-exec descriptor or a negative errno. Any thread may call it. */
	int (*open)(const struct perf_opener *opener, const struct perf_open_request *request);
};

/* Makes the system call in this process. */
extern const struct perf_opener perf_opener_direct;
