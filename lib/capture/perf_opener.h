/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* perf_opener.h: the one door to what needs privilege, so that another process can hold its key. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "capture/bpf_functions.h"
#include "capture/off_cpu_loader.h"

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
	/* As off_cpu_load(). */
	int (*load_off_cpu)(const struct perf_opener *opener,
			    const struct off_cpu_settings *settings, int *ret_fds);
	/* As bpf_functions_visit(). */
	void (*visit_bpf_functions)(const struct perf_opener *opener, bpf_function_visitor *visit,
				    void *context);
};

/* Makes the system calls in this process. */
extern const struct perf_opener perf_opener_direct;
