/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* owner.h: whose a thread is, as perf's records would say it, and whether it was asked for. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "kernel_types.h"
#include "off_cpu.h"

#define MAX_NESTING 33 /* the kernel's limit for pid namespaces, and far above use for cgroups */
#define MAX_SEARCH_STEPS 13

const volatile struct off_cpu_settings settings = { .threshold_ns = 1 };
struct off_cpu_controls controls;

/* 0 if the thread is outside the recorder's namespace. */
static __noinline __u32 visible_number(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 own_level = BPF_CORE_READ(pid, level);

	for (__u64 level = 0; level < MAX_NESTING && level <= own_level; level++) {
		struct upid *number =
			(void *)((char *)pid->numbers + level * bpf_core_type_size(struct upid));

		if (BPF_CORE_READ(number, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* Not static, so that the verifier goes through its branches once and not at each call. */
__noinline int is_target(__u64 id);
__noinline int is_target(__u64 id)
{
	__u64 low = 0, high = controls.n_targets;

	for (int step = 0; step < MAX_SEARCH_STEPS && low < high; step++) {
		__u64 middle = (low + high) / 2;
		__u64 found = controls.targets[middle % OFF_CPU_MAX_TARGETS];

		if (found == id)
			return true;
		if (found < id)
			low = middle + 1;
		else
			high = middle;
	}
	return false;
}

static __always_inline struct cgroup_subsys_state *cgroup_of(struct task_struct *task)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct cgroup_subsys_state **all = set->subsys, *own = NULL;

	bpf_probe_read_kernel(&own, sizeof(void *),
			      all + bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id));
	return own;
}

static __noinline bool is_named_as_unit(const struct kernfs_node *node)
{
	char name[sizeof(settings.unit)];

	bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(node, name));
	return bpf_strncmp(name, sizeof(name), (const char *)settings.unit) == 0;
}

static __always_inline bool is_in_scope(struct cgroup_subsys_state *cgroup)
{
	if (settings.scope != OFF_CPU_CGROUPS && settings.scope != OFF_CPU_UNIT)
		return true;
	for (int level = 0; level < MAX_NESTING && cgroup; level++) {
		const struct kernfs_node *node = BPF_CORE_READ(cgroup, cgroup, kn);

		if (settings.scope == OFF_CPU_UNIT ? is_named_as_unit(node) :
						     is_target(BPF_CORE_READ(node, id)))
			return true;
		cgroup = BPF_CORE_READ(cgroup, parent);
	}
	return false;
}

struct owner {
	__u64 cgroup;
	__u32 pid, tid;
};

/* False if the thread is not to be recorded. */
static __always_inline bool find_owner(struct task_struct *task, struct owner *ret)
{
	struct cgroup_subsys_state *cgroup = cgroup_of(task);

	if (!is_in_scope(cgroup))
		return false;
	ret->cgroup = BPF_CORE_READ(cgroup, cgroup, kn, id);
	ret->pid = visible_number(BPF_CORE_READ(task, group_leader));
	ret->tid = visible_number(task);
	return ret->pid && ret->tid;
}

static __always_inline bool follows_processes(void)
{
	return settings.scope == OFF_CPU_PROCESSES || settings.scope == OFF_CPU_COMMAND;
}
