/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/refusal.h"

#include <glob.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "capture/perf_opener.h"

/* The highest kernel.perf_event_paranoid at which anyone may make the request. */
static int paranoid_level_needed(const struct perf_open_request *request)
{
	if (request->attr.type == PERF_TYPE_TRACEPOINT &&
	    request->attr.sample_type & PERF_SAMPLE_RAW)
		return -1;
	if (request->pid == -1 || request->is_cgroup)
		return 0;
	return request->attr.exclude_kernel ? 2 : 1;
}

static void explain_denial(const struct perf_open_request *request, const char *what, int code,
			   struct error *err)
{
	int needed = paranoid_level_needed(request);
	int64_t level = needed;

	file_read_int(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", &level);
	if (code == -EPERM && needed >= 0) {
		error_say(err, code, "cannot open %s: perf_event_open() is forbidden here", what);
		error_remedy(
			err,
			"in a container or a unit, allow that system call and grant CAP_PERFMON");
	} else if (level > needed) {
		/* Debian and Ubuntu add levels above 2, at which CAP_PERFMON may not be enough. */
		error_say(err, code, "cannot open %s%s: kernel.perf_event_paranoid is %" PRId64,
			  what, needed == 0 ? " on whole CPUs" : "", level);
		error_remedy(
			err,
			"run as root, grant %s, or run \"sysctl kernel.perf_event_paranoid=%d\"",
			level > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON", needed);
	} else if (needed > 0 && request->pid != getpid()) {
		error_say(err, code, "cannot open %s: thread %d is another user's, or is protected",
			  what, request->pid);
		error_remedy(err, "run as root, or grant CAP_PERFMON");
	} else {
		error_remedy(err, "grant CAP_PERFMON, and check the policy of SELinux or AppArmor");
	}
}

/* The core PMU has the raw type on x86, and is the one that lists its "cpus" elsewhere. */
static bool has_core_pmu(void)
{
	glob_t found = {};
	bool any =
		glob("/sys/bus/event_source/devices/{cpu,*/cpus}", GLOB_BRACE, NULL, &found) == 0;

	globfree(&found);
	return any;
}

static void explain_unsupported(const struct perf_open_request *request, const char *what, int code,
				struct error *err)
{
	uint32_t type = request->attr.type;
	bool core =
		type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;

	if (core && !has_core_pmu()) {
		error_say(err, code,
			  "cannot open %s: this machine has no hardware PMU, as is usual in a VM",
			  what);
		error_remedy(err,
			     "use cpu-clock, the default, or have the hypervisor expose the PMU");
	} else if (code == -EOPNOTSUPP) {
		error_say(err, code, "cannot open %s: its PMU cannot sample it in the way asked",
			  what);
		error_remedy(err, "try it without modifiers, or use cpu-clock");
	} else {
		error_say(err, code,
			  "cannot open %s: this CPU or kernel does not offer it as given", what);
		error_remedy(err, "\"perfkeep events\" lists what it offers");
	}
}

int refusal_explain(const struct perf_open_request *request, const char *what, int code,
		    struct error *err)
{
	error_set(err, code, "cannot open %s on CPU %d", what, request->cpu);
	switch (-code) {
	case EACCES:
	case EPERM:
		explain_denial(request, what, code, err);
		break;
	case EINVAL:
	case ENOENT:
	case EOPNOTSUPP:
		explain_unsupported(request, what, code, err);
		break;
	case ENOSYS:
		error_remedy(err,
			     "use a kernel with CONFIG_PERF_EVENTS, and allow perf_event_open()");
		break;
	case EMFILE:
		error_remedy(err, "raise \"ulimit -n\"");
		break;
	case EBUSY:
	case ENOSPC:
		error_remedy(
			err,
			"its counters are taken: stop other profilers, or ask for fewer events");
		break;
	default:
		break;
	}
	return code;
}
