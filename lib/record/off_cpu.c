/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/off_cpu.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "capture/bpf_ring.h"
#include "capture/off_cpu_sample.h"
#include "capture/perf_clock.h"
#include "capture/perf_opener.h"
#include "perfdata/format.h"
#include "record/census.h"
#include "record/recording.h"
#include "record/target.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

struct off_cpu {
	int fds[OFF_CPU_FDS];
	int epoll_fd; /* the ring itself is readable from its first record on, not when it wakes */
	struct census *census;
	struct off_cpu_controls *controls;
	struct bpf_ring ring;
	uint64_t rate_hz;
	uint64_t lost_taken;
	const struct cpu_list *cpus;
	const struct perf_event_attr *attr;
	struct record_sink sink;
	const struct record_sink *rings_sink; /* during a sweep */
	uint64_t sample[RECORD_MAX_BYTES / 8];
};

DEFINE_CLEANUP(struct off_cpu *, off_cpu_free)

int off_cpu_plan(struct plan *plan, const struct recording_options *options, struct error *err)
{
	struct event event = {
		.name = PERFDATA_OFF_CPU_EVENT,
		.attr = { .type = PERF_TYPE_SOFTWARE,
			  .config = PERF_COUNT_SW_BPF_OUTPUT,
			  .sample_period = 1 },
		.is_off_cpu = true,
	};

	/* The kernel follows the frame pointers of no thread that sleeps. */
	snprintf(event.call_graph, sizeof(event.call_graph), "%s",
		 options->call_graph == CALL_GRAPH_NONE ? "none" : "dwarf");
	return event_list_add(&plan->events, &event, err);
}

static int explain_refusal(int code, struct error *err)
{
	if (code == -ENOEXEC)
		return error_say(err, code, "off-cpu is not part of this build");
	if (access(BTF_PATH, F_OK) < 0) {
		error_say(err, code, "off-cpu needs the kernel's BTF, and there is no " BTF_PATH);
		error_remedy(err, "run a kernel that was built with CONFIG_DEBUG_INFO_BTF");
	} else if (code == -ELIBACC) {
		error_say(err, code, "off-cpu needs libbpf.so.1, which cannot be loaded");
		error_remedy(err, "install libbpf (on Debian, libbpf1)");
	} else if (code == -EPERM) {
		error_say(err, code, "off-cpu is not permitted to load its BPF programs");
		error_remedy(err, "run as root, or grant CAP_BPF and CAP_PERFMON; a container or a "
				  "unit must also allow the system call bpf()");
	} else {
		error_set(err, code, "the kernel refuses the BPF programs of off-cpu");
		error_remedy(
			err,
			"they need Linux 6.1 or later with CONFIG_BPF_EVENTS, and either "
			"the tracepoint sched_exit_tp or CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS");
	}
	return code;
}

static int load(struct off_cpu *o, const struct recording_setup *setup, const struct target *target,
		struct error *err)
{
	static const enum off_cpu_scope scopes[] = {
		[SAMPLER_HOST] = OFF_CPU_HOST,
		[SAMPLER_CGROUPS] = OFF_CPU_CGROUPS,
		[SAMPLER_THREADS] = OFF_CPU_PROCESSES,
		[SAMPLER_COMMAND] = OFF_CPU_COMMAND,
	};
	const struct recording_options *options = setup->options;
	uint32_t stack_bytes = o->attr->sample_stack_user;
	struct off_cpu_settings settings = {
		.threshold_ns = options->off_cpu_threshold_ns,
		.scope = options->unit[0] ? OFF_CPU_UNIT : scopes[target->scope],
		.stack_bytes = ALIGN_UP(stack_bytes, OFF_CPU_PIECE_BYTES) +
			       (stack_bytes ? OFF_CPU_PIECE_BYTES : 0),
	};
	struct stat namespace;
	int r;

	if (stat("/proc/self/ns/pid", &namespace) < 0)
		return error_errno(err, "cannot tell the pid namespace");
	settings.pid_namespace = namespace.st_ino;
	memcpy(settings.unit, options->unit, sizeof(settings.unit));
	r = setup->opener->load_off_cpu(setup->opener, &settings, o->fds);
	return r < 0 ? explain_refusal(r, err) : 0;
}

static int map(struct off_cpu *o, struct error *err)
{
	void *controls = mmap(NULL, sizeof(*o->controls), PROT_READ | PROT_WRITE, MAP_SHARED,
			      o->fds[OFF_CPU_FD_CONTROLS], 0);
	int r = controls == MAP_FAILED ? negative_errno() : 0;

	if (r == 0) {
		o->controls = controls;
		r = bpf_ring_map(&o->ring, o->fds[OFF_CPU_FD_RECORDS], OFF_CPU_RING_BYTES);
	}
	return r < 0 ? error_set(err, r, "cannot map the ring of off-cpu") : 0;
}

static int watch_ring(struct off_cpu *o, struct error *err)
{
	o->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (o->epoll_fd < 0 || epoll_ctl(o->epoll_fd, EPOLL_CTL_ADD, o->fds[OFF_CPU_FD_RECORDS],
					 &(struct epoll_event){ .events = EPOLLIN | EPOLLET }) < 0)
		return error_errno(err, "cannot watch the ring of off-cpu");
	return 0;
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const __u64 *)a, *(const __u64 *)b);
}

static int set_targets(struct off_cpu_controls *controls, const struct recording_options *options,
		       const struct target *target, struct error *err)
{
	const int *ids = options->n_pids ? options->pids : target->ids;
	size_t count = options->n_pids ?: target->n_ids;

	if (count > OFF_CPU_MAX_TARGETS)
		return error_say(err, -E2BIG, "off-cpu takes at most %d cgroups",
				 OFF_CPU_MAX_TARGETS);
	for (size_t i = 0; i < count; i++) {
		struct stat cgroup;

		if (target->scope == SAMPLER_CGROUPS && fstat(ids[i], &cgroup) < 0)
			return error_errno(err, "cannot identify a cgroup");
		controls->targets[i] =
			target->scope == SAMPLER_CGROUPS ? cgroup.st_ino : (uint64_t)ids[i];
	}
	qsort(controls->targets, count, sizeof(*controls->targets), compare_ids);
	controls->n_targets = count;
	return 0;
}

/* The first census finds the threads that are there. Those that they start are followed anyway. */
static int find_threads(struct off_cpu *o, const struct target *target, struct error *err)
{
	int r = census_new(o->fds[OFF_CPU_FD_CENSUS], &o->census);

	if (r < 0)
		return error_set(err, r, "cannot start a thread");
	r = census_take_now(o->census);
	/* A later process could get one of these numbers. */
	if (target->scope != SAMPLER_CGROUPS)
		o->controls->n_targets = 0;
	return r < 0 ? explain_refusal(r, err) : 0;
}

int off_cpu_new(const struct recording_setup *setup, const struct plan *plan,
		const struct target *target, struct record_sink sink, struct off_cpu **ret,
		struct error *err)
{
	_cleanup_(off_cpu_freep) struct off_cpu *o = calloc(1, sizeof(*o));
	int r;

	if (!o)
		return error_oom(err);
	for (size_t i = 0; i < OFF_CPU_FDS; i++)
		o->fds[i] = -1;
	o->epoll_fd = -1;
	o->rate_hz = setup->options->off_cpu_rate_hz;
	o->cpus = &target->sampled;
	o->attr = &plan->events.events[plan->events.count - 1].attr;
	o->sink = sink;

	r = load(o, setup, target, err);
	if (r == 0)
		r = map(o, err);
	if (r == 0)
		r = watch_ring(o, err);
	if (r == 0)
		r = set_targets(o->controls, setup->options, target, err);
	if (r == 0)
		r = find_threads(o, target, err);
	if (r < 0)
		return r;
	off_cpu_scale_rate(o, 1);
	*ret = take_ptr(o);
	return 0;
}

void off_cpu_free(struct off_cpu *o)
{
	if (!o)
		return;
	bpf_ring_done(&o->ring);
	if (o->controls)
		munmap(o->controls, sizeof(*o->controls));
	closep(&o->epoll_fd);
	census_free(o->census);
	for (size_t i = 0; i < OFF_CPU_FDS; i++)
		closep(&o->fds[i]);
	free(o);
}

void off_cpu_enable(struct off_cpu *o, bool enable)
{
	if (enable != (o->controls->begin_ns != OFF_CPU_PAUSED))
		__atomic_store_n(&o->controls->begin_ns,
				 enable ? perf_clock_now_ns() : OFF_CPU_PAUSED, __ATOMIC_RELAXED);
}

void off_cpu_scale_rate(struct off_cpu *o, double share)
{
	uint64_t rate_hz = MAX((uint64_t)((double)o->rate_hz * share), OFF_CPU_LOWEST_RATE_HZ);

	__atomic_store_n(&o->controls->spacing_ns, NS_PER_SEC / rate_hz, __ATOMIC_RELAXED);
}

int off_cpu_fd(const struct off_cpu *o)
{
	return o->epoll_fd;
}

static void push_sample(struct off_cpu *o, const struct off_cpu_record *record, bool runnable)
{
	o->sink.push(o->sink.context, off_cpu_sample_build(record, runnable, o->attr, o->sample));
}

static void push_waits(struct off_cpu *o, uint64_t before_ns)
{
	const struct off_cpu_record *record;

	for (; (record = bpf_ring_first(&o->ring)) && record->time_ns < before_ns;
	     bpf_ring_pop(&o->ring)) {
		if (!cpu_list_has(o->cpus, (int)record->cpu))
			continue;
		if (record->blocked_ns)
			push_sample(o, record, false);
		if (record->runnable_ns)
			push_sample(o, record, true);
	}
}

static void push_after_waits(void *context, const struct perf_event_header *record)
{
	struct off_cpu *o = context;

	push_waits(o, record_time_ns(record));
	o->rings_sink->push(o->rings_sink->context, record);
}

size_t off_cpu_sweep(struct off_cpu *o, struct ring_merge *merge, const struct record_sink *sink)
{
	/* The sweep is sure to bring the mappings only of the waits that have ended by now. */
	uint64_t now_ns = perf_clock_now_ns();
	size_t skipped_bytes;

	epoll_wait(o->epoll_fd, &(struct epoll_event){}, 1, 0);
	o->rings_sink = sink;
	skipped_bytes =
		ring_merge_sweep(merge, &(struct record_sink){ push_after_waits, .context = o });
	push_waits(o, now_ns);
	return skipped_bytes;
}

uint64_t off_cpu_take_lost(struct off_cpu *o)
{
	uint64_t before = o->lost_taken;

	o->lost_taken = __atomic_load_n(&o->controls->lost, __ATOMIC_RELAXED);
	return o->lost_taken - before;
}

struct census *off_cpu_census(struct off_cpu *o)
{
	return o->census;
}
