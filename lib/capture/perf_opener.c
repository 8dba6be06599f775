/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/perf_opener.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

static int open_directly(_unused_ const struct perf_opener *opener,
			 const struct perf_open_request *request)
{
	/* The kernel writes to the attr when it refuses its size. */
	struct perf_event_attr attr = request->attr;
	unsigned long flags =
		PERF_FLAG_FD_CLOEXEC | (request->is_cgroup ? PERF_FLAG_PID_CGROUP : 0);
	int fd;

	attr.size = sizeof(attr);
	fd = syscall(SYS_perf_event_open, &attr, request->pid, request->cpu, request->group_fd,
		     flags);
	return fd < 0 ? negative_errno() : fd;
}

static int load_directly(_unused_ const struct perf_opener *opener,
			 const struct off_cpu_settings *settings, int *ret_fds)
{
	return off_cpu_load(settings, ret_fds);
}

static void visit_directly(_unused_ const struct perf_opener *opener, bpf_function_visitor *visit,
			   void *context)
{
	bpf_functions_visit(visit, context);
}

const struct perf_opener perf_opener_direct = { open_directly, load_directly, visit_directly };
