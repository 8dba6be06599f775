/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/checkup.h"

#include <sched.h>
#include <sys/resource.h>

#include "base/capabilities.h"
#include "base/cpu_list.h"
#include "base/error.h"
#include "base/file.h"
#include "base/quantity.h"
#include "capture/perf_opener.h"
#include "capture/refusal.h"
#include "event/host.h"
#include "event/tracepoint.h"
#include "perfdata/disk_io.h"
#include "process/cgroup_table.h"
#include "process/proc_scan.h"
#include "store/symbol_archive.h"

/* What the rings of one recording may ask for. */
#define AMPLE_LOCKED_BYTES_PER_CPU (8 * MIB)
/* RLIMIT_NICE counts down from 20. */
#define NICE_LIMIT_FOR_DRAIN 30

static int lack(struct error *err, const char *consequence, const char *remedy)
{
	error_say(err, -EPERM, "%s", consequence);
	error_remedy(err, "%s", remedy);
	return -EPERM;
}

static bool limit_reaches(int resource, uint64_t amount)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) == 0 && limit.rlim_cur >= amount;
}

static int try_event(const struct perf_opener *opener, uint32_t type, uint64_t config,
		     const char *name, struct error *err)
{
	struct perf_open_request request = {
		.attr = { .type = type, .config = config, .disabled = true },
		.pid = -1,
		.cpu = MAX(sched_getcpu(), 0),
		.group_fd = -1,
	};
	_cleanup_close_ int fd = opener->open(opener, &request);

	return fd < 0 ? refusal_explain(&request, name, fd, err) : 0;
}

static int check_sampling(const struct perf_opener *opener, struct error *err)
{
	return try_event(opener, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "cpu-clock", err);
}

static int check_hardware(const struct perf_opener *opener, struct error *err)
{
	return try_event(opener, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cycles", err);
}

static int check_mappings(_unused_ const struct perf_opener *opener, struct error *err)
{
	if (capability_held(CAP_SYS_PTRACE))
		return 0;
	return lack(err, "other users' processes get no names: their mappings cannot be read",
		    "run as root, or grant CAP_SYS_PTRACE");
}

static int check_files(_unused_ const struct perf_opener *opener, struct error *err)
{
	if (capability_held(CAP_DAC_READ_SEARCH) || capability_held(CAP_DAC_OVERRIDE))
		return 0;
	return lack(err, "programs that only their owners can read get no names",
		    "run as root, or grant CAP_DAC_READ_SEARCH");
}

static int check_deleted_files(_unused_ const struct perf_opener *opener, struct error *err)
{
	if (capability_held(CAP_CHECKPOINT_RESTORE) || capability_held(CAP_SYS_ADMIN))
		return 0;
	return lack(err, "libraries that were deleted or replaced while in use get no names",
		    "grant CAP_CHECKPOINT_RESTORE, which needs Linux 5.9");
}

static int check_kernel_symbols(_unused_ const struct perf_opener *opener, struct error *err)
{
	struct build_id id;
	int r = symbol_archive_kallsyms_id(&id, err);

	if (r == 0)
		return 0;
	error_prefix(err, "kernel frames get no names");
	error_remedy(err,
		     "grant CAP_SYSLOG, keep kernel.kptr_restrict below 2, and in a unit leave "
		     "ProtectKernelTunables and ProtectKernelLogs off");
	return r;
}

static int check_pid_namespace(_unused_ const struct perf_opener *opener, struct error *err)
{
	if (!proc_in_pid_namespace())
		return 0;
	return lack(err, "processes outside this pid namespace are recorded as [outside]",
		    "run on the host, or share its pid namespace");
}

static int check_locked_memory(_unused_ const struct perf_opener *opener, struct error *err)
{
	uint64_t ample_bytes = sysconf(_SC_NPROCESSORS_CONF) * AMPLE_LOCKED_BYTES_PER_CPU;

	if (capability_held(CAP_IPC_LOCK) || limit_reaches(RLIMIT_MEMLOCK, ample_bytes))
		return 0;
	error_say(err, -EPERM, "less than %s may be locked, so rings can be smaller than planned",
		  format_size(ample_bytes).text);
	error_remedy(err, "raise \"ulimit -l\" (LimitMEMLOCK in a unit), or grant CAP_IPC_LOCK");
	return -EPERM;
}

static int check_priority(_unused_ const struct perf_opener *opener, struct error *err)
{
	if (capability_held(CAP_SYS_NICE) || limit_reaches(RLIMIT_NICE, NICE_LIMIT_FOR_DRAIN))
		return 0;
	return lack(err, "rings are drained at normal priority, so a busy host may lose samples",
		    "set LimitNICE=-10 in a unit, or grant CAP_SYS_NICE");
}

static int check_io_uring(_unused_ const struct perf_opener *opener, struct error *err)
{
	struct disk_io *io = NULL;
	int r = disk_io_new(DISK_IO_URING, &io, err);

	disk_io_free(io);
	if (r == 0)
		return 0;
	error_prefix(err, "segments are written through POSIX aio");
	error_remedy(err, "none is needed; kernel.io_uring_disabled or seccomp may be the cause");
	return r;
}

static int ignore_tracepoint(_unused_ const char *name, _unused_ uint64_t id,
			     _unused_ void *context)
{
	return 0;
}

static int check_tracepoints(_unused_ const struct perf_opener *opener, struct error *err)
{
	_cleanup_(event_host_freep) struct event_host *host = NULL;
	int r = event_host_new("/", NULL, &host, err);

	return r < 0 ? r :
		       tracepoint_foreach(host, "sched:sched_switch", ignore_tracepoint, NULL, err);
}

static int check_cgroups(_unused_ const struct perf_opener *opener, struct error *err)
{
	char path[PATH_MAX];
	bool unified;

	if (cgroup_find_mount(path, &unified) == 0)
		return 0;
	return lack(err, "samples cannot be told apart by unit or container",
		    "mount cgroup2 on /sys/fs/cgroup");
}

static int check_pressure(_unused_ const struct perf_opener *opener, struct error *err)
{
	char text[256];
	int r = file_read_value(AT_FDCWD, "/proc/pressure/cpu", text, sizeof(text));

	if (r >= 0)
		return 0;
	error_set(err, r, "triggers cannot read /proc/pressure/cpu");
	error_remedy(err, "use a kernel with CONFIG_PSI, and boot it with psi=1");
	return r;
}

static const struct check {
	const char *name;
	enum checkup_weight weight;
	int (*run)(const struct perf_opener *opener, struct error *err);
	const char *ability;
} checks[] = {
	{ "sampling", CHECKUP_NEEDED, check_sampling, "can sample every CPU, the kernel too" },
	{ "mappings", CHECKUP_NEEDED, check_mappings, "can read other users' mappings" },
	{ "files", CHECKUP_NEEDED, check_files, "can read other users' programs" },
	{ "kernel-symbols", CHECKUP_NEEDED, check_kernel_symbols, "can name kernel frames" },
	{ "deleted-files", CHECKUP_OPTIONAL, check_deleted_files, "can read deleted libraries" },
	{ "pid-namespace", CHECKUP_OPTIONAL, check_pid_namespace, "sees all the host's processes" },
	{ "cgroups", CHECKUP_OPTIONAL, check_cgroups, "can tell units and containers apart" },
	{ "locked-memory", CHECKUP_OPTIONAL, check_locked_memory, "can lock full-sized rings" },
	{ "priority", CHECKUP_OPTIONAL, check_priority, "can drain rings at nice -10" },
	{ "io_uring", CHECKUP_OPTIONAL, check_io_uring, "can write through io_uring" },
	{ "hardware-events", CHECKUP_OPTIONAL, check_hardware, "can count cycles" },
	{ "tracepoints", CHECKUP_OPTIONAL, check_tracepoints, "can read the tracepoints" },
	{ "pressure", CHECKUP_OPTIONAL, check_pressure, "can read /proc/pressure for triggers" },
};

void checkup_add(struct json_object *findings, const char *name, enum checkup_weight weight,
		 const struct error *err)
{
	struct json_object *finding = json_append(findings, json_object_new_object());
	const char *failure = weight == CHECKUP_NEEDED ? "missing" : "limited";

	json_set_text(finding, "name", name);
	json_set_text(finding, "result", err->code ? failure : "ok");
	json_set_text(finding, "detail", err->message);
	json_set_text(finding, "remedy", err->remedy[0] ? err->remedy : NULL);
}

void checkup_run(const struct perf_opener *opener, struct json_object *findings)
{
	for (const struct check *check = checks; check < checks + ARRAY_SIZE(checks); check++) {
		struct error err;

		if (check->run(opener, &err) >= 0)
			error_say(&err, 0, "%s", check->ability);
		checkup_add(findings, check->name, check->weight, &err);
	}
}

struct json_object *checkup_problems(const struct perf_opener *opener)
{
	struct json_object *problems = json_object_new_array();

	for (const struct check *check = checks; check < checks + ARRAY_SIZE(checks); check++) {
		struct error err;
		char text[sizeof(err)];

		if (check->weight != CHECKUP_NEEDED || check->run(opener, &err) >= 0)
			continue;
		snprintf(text, sizeof(text), "%s%s%s", err.message, err.remedy[0] ? "; " : "",
			 err.remedy);
		json_append(problems, json_new_text(text));
	}
	return problems;
}
