/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/target.h"

#include <poll.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "process/cgroup_table.h"
#include "process/proc_scan.h"
#include "record/options.h"

static int resolve_cpus(struct target *target, const struct cpu_list *chosen, struct error *err)
{
	int r = cpu_list_read(AT_FDCWD, "/sys/devices/system/cpu/present", &target->present);

	if (r < 0)
		return error_set(err, r, "cannot list the CPUs in /sys");
	cpu_list_foreach(cpu, chosen)
		if (!cpu_list_has(&target->present, cpu))
			return error_say(err, -ENODEV, "there is no CPU %d: this host has %d", cpu,
					 cpu_list_count(&target->present));
	target->sampled = cpu_list_count(chosen) ? *chosen : target->present;
	return 0;
}

static int compare_ints(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

bool target_refresh_threads(struct target *target, const struct recording_options *options)
{
	_cleanup_free_ int *before = take_ptr(target->ids);
	size_t n_before = target->n_ids, n_listed = 0;
	bool any_new = false;

	target->n_ids = target->ids_capacity = 0;
	for (size_t i = 0; i < options->n_pids; i++)
		proc_list_threads(options->pids[i], &target->ids, &n_listed, &target->ids_capacity);
	if (!target->ids)
		return false;

	/* A process named twice would be sampled twice. */
	qsort(target->ids, n_listed, sizeof(int), compare_ints);
	for (size_t i = 0; i < n_listed; i++) {
		int tid = target->ids[i];

		if (target->n_ids > 0 && target->ids[target->n_ids - 1] == tid)
			continue;
		target->ids[target->n_ids++] = tid;
		any_new |= !before || !bsearch(&tid, before, n_before, sizeof(int), compare_ints);
	}
	return any_new;
}

static int resolve_processes(struct target *target, const struct recording_options *options,
			     struct error *err)
{
	if (array_reserve(target->pid_fds, target->pid_fds_capacity, options->n_pids) < 0)
		return error_oom(err);
	for (size_t i = 0; i < options->n_pids; i++) {
		int fd = pidfd_open(options->pids[i], 0);

		if (fd < 0 && errno == ESRCH)
			return error_say(err, -ESRCH, "there is no process %d", options->pids[i]);
		if (fd < 0 && (errno == EINVAL || errno == ENOENT))
			return error_say(err, -ESRCH, "%d is a thread, not a process",
					 options->pids[i]);
		if (fd < 0)
			return error_errno(err, "cannot follow process %d", options->pids[i]);
		target->pid_fds[target->n_pid_fds++] = fd;
	}
	target->scope = SAMPLER_THREADS;
	target_refresh_threads(target, options);
	return 0;
}

static int add_cgroup(struct target *target, const char *mount, const char *name, struct error *err)
{
	char path[2 * PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s/", mount, text_after(name, mount) ?: name);
	if (strstr(path, "/../"))
		return error_say(err, -EINVAL, "the cgroup \"%s\" has \"..\" in its name", name);
	if (array_reserve(target->ids, target->ids_capacity, target->n_ids + 1) < 0)
		return error_oom(err);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0) {
		fd = error_errno(err, "cannot open the cgroup \"%s\" in %s", name, mount);
		error_remedy(err, "systemd-cgls lists them; for a systemd unit, use --unit");
		return fd;
	}
	target->ids[target->n_ids++] = fd;
	return 0;
}

static int add_cgroups(struct target *target, const char *mount, const char *list,
		       struct error *err)
{
	_cleanup_free_ char *copy = strdup(list);
	char *rest = copy, *name;
	int r = copy ? 0 : error_oom(err);

	while (r == 0 && (name = strtok_r(NULL, ",", &rest)))
		r = add_cgroup(target, mount, name + strspn(name, " "), err);
	return r;
}

/* Or is the same. */
static bool lies_within(int cgroup_fd, int outer_fd)
{
	struct stat outer, status;
	char path[PATH_MAX], *end = stpcpy(path, ".");

	if (fstat(outer_fd, &outer) < 0)
		return false;
	for (; end + sizeof("/..") <= path + sizeof(path); end = stpcpy(end, "/..")) {
		if (fstatat(cgroup_fd, path, &status, 0) < 0 || status.st_dev != outer.st_dev)
			break;
		if (status.st_ino == outer.st_ino)
			return true;
	}
	return false;
}

/* A cgroup's events cover those below it, which would be sampled twice with events of their own. */
static void drop_covered_cgroups(struct target *target)
{
	for (size_t i = target->n_ids; i-- > 0;)
		for (size_t outer = 0; outer < target->n_ids; outer++)
			if (outer != i && lies_within(target->ids[i], target->ids[outer])) {
				close(target->ids[i]);
				target->ids[i] = target->ids[--target->n_ids];
				break;
			}
}

static int resolve_cgroups(struct target *target, const struct recording_options *options,
			   struct error *err)
{
	char mount[PATH_MAX];
	bool unified = false;
	int r = cgroup_find_mount(mount, &unified);

	if (r < 0 || (options->unit[0] && !unified))
		return error_say(err, -ENOENT,
				 "no %scgroup hierarchy has the perf_event controller",
				 options->unit[0] ? "unified " : "");
	/* A unit's cgroup is made anew at each start, so its samples are picked from the host's. */
	if (options->unit[0])
		return 0;

	target->scope = SAMPLER_CGROUPS;
	for (size_t i = 0; r == 0 && i < options->n_settings; i++)
		if (text_equal(options->settings[i].option->key, "cgroup"))
			r = add_cgroups(target, mount, options->settings[i].value, err);
	drop_covered_cgroups(target);
	return r;
}

int target_resolve(struct target *target, const struct recording_options *options, int command_pid,
		   struct error *err)
{
	int r = resolve_cpus(target, &options->cpus, err);

	if (r < 0)
		return r;
	if (options->n_pids)
		return resolve_processes(target, options, err);
	if (options->n_cgroups || options->unit[0])
		return resolve_cgroups(target, options, err);
	if (!command_pid || options->all_cpus || cpu_list_count(&options->cpus))
		return 0;

	if (array_reserve(target->ids, target->ids_capacity, 1) < 0)
		return error_oom(err);
	target->ids[target->n_ids++] = command_pid;
	target->scope = SAMPLER_COMMAND;
	return 0;
}

int target_exit_fd(const struct target *target)
{
	return target->n_pid_fds > 0 ? target->pid_fds[target->n_pid_fds - 1] : -1;
}

bool target_is_gone(struct target *target)
{
	while (target->n_pid_fds > 0) {
		struct pollfd last = { .fd = target_exit_fd(target), .events = POLLIN };

		if (poll(&last, 1, 0) <= 0)
			return false;
		close(target->pid_fds[--target->n_pid_fds]);
	}
	return target->scope == SAMPLER_THREADS;
}

void target_done(struct target *target)
{
	for (size_t i = 0; target->scope == SAMPLER_CGROUPS && i < target->n_ids; i++)
		close(target->ids[i]);
	for (size_t i = 0; i < target->n_pid_fds; i++)
		close(target->pid_fds[i]);
	free(target->ids);
	free(target->pid_fds);
}
