/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/counter_set.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/array.h"
#include "base/error.h"
#include "capture/descriptor_set.h"
#include "capture/perf_opener.h"
#include "capture/refusal.h"
#include "event/counter_plan.h"
#include "event/sockets.h"

/* What read() gives for a group. */
struct group_values {
	uint64_t count, enabled_ns, running_ns;
	uint64_t values[COUNTER_GROUP_MAX];
};

/* One group on one CPU, or following threads. */
struct site {
	size_t first, count; /* in the list of events */
	int cpu, socket;
	bool repeats_package; /* an earlier site has the same group on this socket */
	bool alive; /* it answered the latest read */
	uint64_t enabled_ns, running_ns; /* these and the deltas add up its targets, for one read */
	uint64_t *deltas;
};

/* One site, opened for one target. */
struct instance {
	size_t site;
	int target;
	int leader_fd;
	uint64_t enabled_ns, running_ns; /* these and the values are as last read */
	uint64_t *values;
};

struct counter_set {
	struct counter_set_config config;
	struct descriptor_set descriptors; /* whose event is an index into instances */
	struct sockets sockets;
	struct site *sites;
	size_t n_sites, sites_capacity;
	struct instance *instances;
	size_t n_instances, instances_capacity;
	bool enabled, ever_enabled;
	uint64_t since_ns; /* of the latest read or change of state */
	uint64_t unread_ns; /* for which it was enabled before that, and has not been read */
	int root_fd;
};

static const struct event *site_event(const struct counter_set *set, const struct site *site,
				      size_t member)
{
	return &set->config.events->events[site->first + member];
}

static enum sampler_scope site_scope(const struct counter_set *set, const struct site *site)
{
	return site_event(set, site, 0)->uncore ? SAMPLER_HOST : set->config.scope;
}

static struct perf_open_request make_request(const struct counter_set *set,
					     const struct instance *instance, size_t member)
{
	const struct site *site = &set->sites[instance->site];
	enum sampler_scope scope = site_scope(set, site);
	struct perf_open_request request = {
		.attr = site_event(set, site, member)->attr,
		.pid = instance->target,
		.cpu = site->cpu,
		.group_fd = member ? instance->leader_fd : -1,
		.is_cgroup = scope == SAMPLER_CGROUPS,
	};
	struct perf_event_attr *attr = &request.attr;

	attr->sample_period = attr->freq = attr->precise_ip = 0;
	attr->read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->inherit = site->cpu < 0;
	attr->disabled = member == 0;
	attr->enable_on_exec = member == 0 && scope == SAMPLER_COMMAND;
	return request;
}

/* The events from this member on become a group of their own. */
static void split_group(struct counter_set *set, struct site *site, size_t member)
{
	for (size_t i = member; i < site->count; i++)
		set->config.events->events[site->first + i].leader = site->first + member;
	site->count = member;
}

static int explain(const struct perf_open_request *request, const struct event *event, int code,
		   struct error *err)
{
	const struct perf_event_attr *a = &event->attr;
	bool excludes = a->exclude_user || a->exclude_kernel || a->exclude_hv || a->exclude_idle ||
			a->exclude_host || a->exclude_guest;

	if (code == -EINVAL && excludes && !event_is_core(event) && a->type >= PERF_TYPE_MAX)
		return error_say(err, code, "cannot open %s: its unit takes no modifiers",
				 event->name);
	return refusal_explain(request, event->name, code, err);
}

static int open_instance(struct counter_set *set, size_t index, bool may_split, struct error *err)
{
	const struct perf_opener *opener = set->config.opener;
	struct instance *instance = &set->instances[index];
	struct site *site = &set->sites[instance->site];

	instance->enabled_ns = instance->running_ns = 0;
	memset(instance->values, 0, site->count * sizeof(*instance->values));
	for (size_t i = 0; i < site->count; i++) {
		struct perf_open_request request = make_request(set, instance, i);
		int fd = opener->open(opener, &request);

		/* Where no table tells how many counters there are, the driver does. */
		if (may_split && i > 0 && (fd == -EINVAL || fd == -ENOSPC)) {
			split_group(set, site, i);
			break;
		}
		if (fd < 0)
			return explain(&request, site_event(set, site, i), fd, err);
		if (i == 0)
			instance->leader_fd = fd;
		if (descriptor_set_add(&set->descriptors,
				       &(struct descriptor){ fd, site->cpu, index }) < 0)
			return error_oom(err);
	}
	return 0;
}

static void find_socket(struct counter_set *set, struct site *site)
{
	site->socket = site->cpu < 0 ? -1 : sockets_find(&set->sockets, site->cpu);
	site->repeats_package = false;
	for (const struct site *s = site; s-- > set->sites && s->first == site->first;)
		site->repeats_package |= site->cpu >= 0 && s->alive && s->socket == site->socket;
}

static int add_instance(struct counter_set *set, int target, bool may_split, struct error *err)
{
	struct instance instance = { .site = set->n_sites - 1, .target = target, .leader_fd = -1 };
	int r;

	if (array_reserve(set->instances, set->instances_capacity, set->n_instances + 1) < 0 ||
	    !(instance.values = calloc(set->sites[instance.site].count, sizeof(uint64_t))))
		return error_oom(err);
	set->instances[set->n_instances++] = instance;
	r = open_instance(set, set->n_instances - 1, may_split, err);
	if (r == 0 && (r = descriptor_set_tidy(&set->descriptors)) < 0)
		error_set(err, r, "cannot hold more descriptors than \"ulimit -n\"");
	return r;
}

/*
 * Whether the latest instance failed because its CPU is off line or its thread has exited, or
 * because a unit is missing from this part of the machine, as Zhaoxin's PCI units can be.
 */
static bool is_absence(const struct counter_set *set, int code)
{
	if (code != -EINVAL)
		return code == -ENODEV || code == -ESRCH;
	return site_event(set, &set->sites[set->n_sites - 1], 0)->uncore &&
	       set->instances[set->n_instances - 1].leader_fd < 0;
}

/* *opened tells whether the group is open anywhere, after which its size must stay. */
static int add_site(struct counter_set *set, size_t first, int cpu, bool *opened, struct error *err)
{
	size_t count = event_list_group_end(set->config.events, first) - first;
	struct site *site;
	bool whole_host;

	if (array_reserve(set->sites, set->sites_capacity, set->n_sites + 1) < 0)
		return error_oom(err);
	site = &set->sites[set->n_sites++];
	*site = (struct site){ .first = first, .count = count, .cpu = cpu };
	site->deltas = calloc(count, sizeof(*site->deltas));
	if (!site->deltas)
		return error_oom(err);
	find_socket(set, site);

	whole_host = site_scope(set, site) == SAMPLER_HOST;
	for (size_t i = 0; i < (whole_host ? 1 : set->config.n_targets); i++) {
		int r = add_instance(set, whole_host ? -1 : set->config.targets[i], !*opened, err);

		if (r == 0)
			*opened = site->alive = true;
		else if (!is_absence(set, r))
			return r;
	}
	return 0;
}

/* A group is bound by its hardware events, and may have software ones before them. */
static bool group_works_on(const struct event_list *list, size_t first, int cpu)
{
	for (size_t i = first; i < list->count && list->events[i].leader == first; i++) {
		const struct cpu_list *cpus = &list->events[i].cpus;

		if (!cpu_list_has(cpus, cpu) && cpu_list_next(cpus, 0) >= 0)
			return false;
	}
	return true;
}

static int add_group(struct counter_set *set, size_t first, struct error *err)
{
	const struct counter_set_config *config = &set->config;
	const struct event *leader = &config->events->events[first];
	const struct cpu_list *cpus = leader->uncore ? &leader->cpus : config->cpus;
	bool opened = false, tried = false;
	int r = 0;

	if (!leader->uncore &&
	    (config->scope == SAMPLER_THREADS || config->scope == SAMPLER_COMMAND))
		return add_site(set, first, -1, &opened, err) ?: opened ? 0 : -ESRCH;
	cpu_list_foreach(cpu, cpus) {
		if (r == 0 && group_works_on(config->events, first, cpu)) {
			tried = true;
			r = add_site(set, first, cpu, &opened, err);
		}
	}
	return r == 0 && tried && !opened ? -ENODEV : r;
}

int counter_set_new(const struct counter_set_config *config, struct counter_set **ret,
		    struct error *err)
{
	_cleanup_(counter_set_freep) struct counter_set *set = calloc(1, sizeof(*set));
	const struct event_list *list = config->events;

	if (!set)
		return error_oom(err);
	set->config = *config;
	set->root_fd = open(config->root, O_PATH | O_CLOEXEC);
	if (set->root_fd < 0)
		return error_errno(err, "cannot open %s", config->root);
	sockets_init(&set->sockets, set->root_fd);
	for (size_t first = 0; first < list->count; first = event_list_group_end(list, first)) {
		int r = add_group(set, first, err);

		if (r < 0)
			return r;
	}
	if (set->n_sites == 0)
		return error_say(err, -ENODEV, "nothing to count: no chosen CPU has these events");
	*ret = take_ptr(set);
	return 0;
}

void counter_set_free(struct counter_set *set)
{
	if (!set)
		return;
	descriptor_set_done(&set->descriptors);
	for (size_t i = 0; i < set->n_sites; i++)
		free(set->sites[i].deltas);
	for (size_t i = 0; i < set->n_instances; i++)
		free(set->instances[i].values);
	closep(&set->root_fd);
	free(set->sites);
	free(set->instances);
	free(set);
}

static void apply_enabled(struct descriptor *descriptor, void *context)
{
	const struct counter_set *set = context;
	const struct instance *instance = &set->instances[descriptor->event];
	bool awaits_exec = !set->ever_enabled &&
			   site_scope(set, &set->sites[instance->site]) == SAMPLER_COMMAND;

	if (descriptor->fd == instance->leader_fd && !awaits_exec)
		ioctl(descriptor->fd, set->enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
		      0);
}

static void note_time(struct counter_set *set, uint64_t now_ns)
{
	set->unread_ns += set->enabled ? now_ns - set->since_ns : 0;
	set->since_ns = now_ns;
}

void counter_set_enable(struct counter_set *set, bool enable, uint64_t now_ns)
{
	note_time(set, now_ns);
	set->enabled = enable;
	descriptor_set_visit(&set->descriptors, apply_enabled, set);
	set->ever_enabled |= enable;
}

/* A thread is often on the other kind of core, which looks like waiting for a counter. */
static bool is_on_part_of_hybrid(const struct counter_set *set, const struct site *site)
{
	for (size_t i = 0; site->cpu < 0 && i < site->count; i++)
		if (site_event(set, site, i)->hybrid)
			return true;
	return false;
}

static void read_instance(struct descriptor *descriptor, void *context)
{
	struct counter_set *set = context;
	struct instance *instance = &set->instances[descriptor->event];
	struct site *site = &set->sites[instance->site];
	uint64_t enabled_ns, running_ns;
	struct group_values now;

	/* A CPU that goes off line breaks its groups up. */
	if (descriptor->fd != instance->leader_fd ||
	    read(descriptor->fd, &now, sizeof(now)) !=
		    (ssize_t)(offsetof(struct group_values, values) +
			      site->count * sizeof(uint64_t)))
		return;
	running_ns = now.running_ns - instance->running_ns;
	enabled_ns = is_on_part_of_hybrid(set, site) ? running_ns :
						       now.enabled_ns - instance->enabled_ns;
	instance->enabled_ns = now.enabled_ns;
	instance->running_ns = now.running_ns;
	site->enabled_ns += enabled_ns;
	site->running_ns += running_ns;
	/* It also stops their clocks, as otherwise only a sleeping target does. */
	site->alive |= enabled_ns > 0 || site_scope(set, site) != SAMPLER_HOST;

	for (size_t i = 0; i < site->count; i++) {
		uint64_t delta = now.values[i] - instance->values[i];

		instance->values[i] = now.values[i];
		if (site_event(set, site, i)->measure.snapshot)
			site->deltas[i] += now.values[i];
		else if (running_ns == 0 || running_ns >= enabled_ns)
			site->deltas[i] += delta;
		else
			site->deltas[i] += (double)delta * enabled_ns / running_ns + 0.5;
	}
}

static void report_site(const struct counter_set *set, const struct site *site,
			counter_reading_fn take, void *context)
{
	struct counter_reading reading = { .cpu = site->cpu, .socket = site->socket };

	/* The kernel's time is that of the very read, where the caller's is of the whole round. */
	reading.interval_ns =
		site_scope(set, site) == SAMPLER_HOST ? site->enabled_ns : set->unread_ns;
	reading.counted_ns = reading.interval_ns;
	if (site->running_ns < site->enabled_ns)
		reading.counted_ns =
			(double)reading.interval_ns * site->running_ns / site->enabled_ns;
	for (size_t i = 0; i < site->count; i++) {
		if (site->repeats_package && site_event(set, site, i)->measure.per_package)
			continue;
		reading.event = site->first + i;
		reading.value = site->deltas[i];
		take(&reading, context);
	}
}

static void close_dead(struct descriptor *descriptor, void *context)
{
	const struct counter_set *set = context;

	if (!set->sites[set->instances[descriptor->event].site].alive)
		closep(&descriptor->fd);
}

static void revive_sites(struct counter_set *set)
{
	descriptor_set_visit(&set->descriptors, close_dead, set);
	for (size_t i = 0; i < set->n_instances; i++) {
		struct site *site = &set->sites[set->instances[i].site];

		if (site->alive || site->cpu < 0)
			continue;
		if (open_instance(set, i, false, NULL) == 0) {
			ioctl(set->instances[i].leader_fd, PERF_EVENT_IOC_ENABLE, 0);
			find_socket(set, site);
		}
	}
}

void counter_set_read(struct counter_set *set, uint64_t now_ns, counter_reading_fn take,
		      void *context)
{
	bool all_alive = true;

	note_time(set, now_ns);
	if (set->unread_ns == 0)
		return;
	for (struct site *site = set->sites; site < set->sites + set->n_sites; site++) {
		site->alive = false;
		site->enabled_ns = site->running_ns = 0;
		memset(site->deltas, 0, site->count * sizeof(*site->deltas));
	}
	descriptor_set_visit(&set->descriptors, read_instance, set);
	for (struct site *site = set->sites; site < set->sites + set->n_sites; site++) {
		if (site->alive)
			report_site(set, site, take, context);
		all_alive &= site->alive;
	}
	set->unread_ns = 0;
	if (!all_alive && set->enabled)
		revive_sites(set);
}
