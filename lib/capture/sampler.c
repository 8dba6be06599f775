/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "capture/sampler.h"

#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "capture/descriptor_set.h"
#include "capture/event_ids.h"
#include "capture/leader_sampling.h"
#include "capture/off_cpu_sample.h"
#include "capture/perf_opener.h"
#include "capture/refusal.h"
#include "capture/ring_set.h"
#include "event/event.h"
#include "event/tracepoint.h"

struct sampler {
	struct sampler_config config;
	struct descriptor_set descriptors;
	struct event_ids ids;
	uint64_t read_format;
	uint64_t lost_on_closed;
	double frequency_share;
	bool enabled;
	uint64_t *sideband_enabled_ns; /* by CPU number, as last read */
};

/* What read() gives. Kernels before 6.0 leave out lost. */
struct reading {
	uint64_t value, enabled_ns, lost;
};

DEFINE_CLEANUP(struct sampler *, sampler_free)

static bool follows_threads(const struct sampler *s)
{
	return s->config.scope == SAMPLER_THREADS || s->config.scope == SAMPLER_COMMAND;
}

/* Returns the descriptor, which the sampler keeps. */
static int open_event(struct sampler *s, struct perf_open_request *request, int event, int ring_fd,
		      struct error *err)
{
	const char *name = event < 0 ? "process tracking" : s->config.events->events[event].name;
	const struct perf_opener *opener = s->config.opener;
	uint64_t id;
	int fd;

	request->attr.inherit = follows_threads(s);
	request->attr.enable_on_exec = s->config.scope == SAMPLER_COMMAND;
	request->attr.read_format = request->attr.read_format ?: s->read_format;
	fd = opener->open(opener, request);
	if (fd == -EINVAL && event == DESCRIPTOR_SIDEBAND && s->read_format & PERF_FORMAT_LOST) {
		request->attr.read_format = s->read_format &= ~PERF_FORMAT_LOST;
		fd = opener->open(opener, request);
	}
	if (fd < 0)
		return refusal_explain(request, name, fd, err);

	if (descriptor_set_add(&s->descriptors, &(struct descriptor){ fd, request->cpu, event }) <
	    0)
		return error_oom(err);
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0 ||
	    ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
		return error_errno(err, "cannot connect %s to its ring", name);
	if (event >= 0 && event_ids_add(&s->ids, id, event) < 0)
		return error_oom(err);
	return fd;
}

static int open_sideband(struct sampler *s, size_t cpu_index, int thread, struct error *err)
{
	const struct ring_set *rings = s->config.rings;
	struct perf_open_request request = {
		.attr = ring_set_dummy_attr(),
		.pid = thread,
		.cpu = rings->cpus[cpu_index],
		.group_fd = -1,
	};
	struct perf_event_attr *attr = &request.attr;
	int fd;

	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = attr->ksymbol = true;
	attr->cgroup = true;
	fd = open_event(s, &request, DESCRIPTOR_SIDEBAND, rings->fds[rings->n_cpus + cpu_index],
			err);
	if (fd >= 0 && s->config.scope != SAMPLER_COMMAND)
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
	return MIN(fd, 0);
}

static int open_samples(struct sampler *s, size_t cpu_index, int target, struct error *err)
{
	const struct event_list *list = s->config.events;
	int cpu = s->config.rings->cpus[cpu_index], leader_fd = -1;

	for (size_t i = 0; i < list->count && cpu_list_has(s->config.cpus, cpu); i++) {
		const struct event *event = &list->events[i];
		struct perf_open_request request = {
			.attr = event->attr,
			.pid = target,
			.cpu = cpu,
			.is_cgroup = s->config.scope == SAMPLER_CGROUPS,
		};
		int fd;

		if (event->leader == i)
			leader_fd = -1;
		if (event->is_off_cpu ||
		    (cpu_list_next(&event->cpus, 0) >= 0 && !cpu_list_has(&event->cpus, cpu)))
			continue;
		request.group_fd = leader_fd;
		request.attr.disabled = true;
		leader_sampling_adjust(list, i, &request.attr);
		fd = open_event(s, &request, (int)i, s->config.rings->fds[cpu_index], err);
		if (fd < 0)
			return fd;
		if (event->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, event->filter) < 0)
			return tracepoint_explain_filter(event, negative_errno(), err);
		if (leader_fd < 0)
			leader_fd = fd;
	}
	return 0;
}

static int open_cpu(struct sampler *s, size_t cpu_index, struct error *err)
{
	/* A process can move into a cgroup, so its history must be known from outside. */
	int r = follows_threads(s) ? 0 : open_sideband(s, cpu_index, -1, err);

	if (r == 0 && s->config.scope == SAMPLER_HOST)
		r = open_samples(s, cpu_index, -1, err);
	for (size_t i = 0; r == 0 && i < s->config.n_targets; i++) {
		if (follows_threads(s))
			r = open_sideband(s, cpu_index, s->config.targets[i], err);
		if (r == 0)
			r = open_samples(s, cpu_index, s->config.targets[i], err);
		if (r == 0 || r == -ESRCH) { /* the thread has exited since it was listed */
			r = descriptor_set_tidy(&s->descriptors);
			if (r < 0)
				error_set(err, r,
					  "cannot hold more descriptors than \"ulimit -n\"");
		}
	}
	return r;
}

int sampler_new(const struct sampler_config *config, struct sampler **ret, struct error *err)
{
	_cleanup_(sampler_freep) struct sampler *s = calloc(1, sizeof(*s));
	const struct ring_set *rings = config->rings;
	int last = (int)config->events->count - 1;
	bool has_off_cpu = config->events->events[last].is_off_cpu;

	if (!s)
		return error_oom(err);
	s->config = *config;
	s->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_LOST;
	s->frequency_share = 1;
	s->sideband_enabled_ns = calloc(rings->cpus[rings->n_cpus - 1] + 1, sizeof(uint64_t));
	if (!s->sideband_enabled_ns ||
	    (has_off_cpu && event_ids_add(&s->ids, OFF_CPU_SAMPLE_ID, last) < 0))
		return error_oom(err);

	for (size_t i = 0; i < rings->n_cpus; i++) {
		int r = open_cpu(s, i, err);

		if (r < 0 && r != -ENODEV) /* off line */
			return r;
	}
	if (s->ids.count == has_off_cpu)
		return error_say(err, -ENODEV, "nothing to sample: %s",
				 follows_threads(s) ?
					 "the process has exited" :
					 "no chosen CPU is on line and has these events");
	*ret = take_ptr(s);
	return 0;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	descriptor_set_done(&sampler->descriptors);
	event_ids_done(&sampler->ids);
	free(sampler->sideband_enabled_ns);
	free(sampler);
}

const struct event_ids *sampler_ids(const struct sampler *sampler)
{
	return &sampler->ids;
}

static void apply_enabled(struct descriptor *descriptor, void *context)
{
	const struct sampler *s = context;

	if (descriptor->event != DESCRIPTOR_SIDEBAND)
		ioctl(descriptor->fd, s->enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
		      0);
}

void sampler_enable(struct sampler *sampler, bool enable)
{
	sampler->enabled = enable;
	descriptor_set_visit(&sampler->descriptors, apply_enabled, sampler);
}

uint64_t sampler_scaled_rate(const struct perf_event_attr *attr, double share)
{
	uint64_t frequency_hz = MAX((uint64_t)((double)attr->sample_freq * share), 1);

	/* The kernel turns a clock's frequency into a fixed period when it opens the event. */
	return sampler_is_clock(attr) ? NS_PER_SEC / frequency_hz : frequency_hz;
}

static void apply_frequency(struct descriptor *descriptor, void *context)
{
	const struct sampler *s = context;
	const struct perf_event_attr *attr;
	uint64_t value;

	if (descriptor->event == DESCRIPTOR_SIDEBAND)
		return;
	attr = &s->config.events->events[descriptor->event].attr;
	if (!attr->freq)
		return;
	value = sampler_scaled_rate(attr, s->frequency_share);
	ioctl(descriptor->fd, PERF_EVENT_IOC_PERIOD, &value);
}

void sampler_scale_frequency(struct sampler *sampler, double share)
{
	sampler->frequency_share = share;
	descriptor_set_visit(&sampler->descriptors, apply_frequency, sampler);
}

static struct reading read_event(int fd)
{
	struct reading reading = {};

	/* The values of a group that is read with its samples do not fit, and yield nothing. */
	return read(fd, &reading, sizeof(reading)) > 0 ? reading : (struct reading){};
}

static void add_lost(struct descriptor *descriptor, void *context)
{
	if (descriptor->event != DESCRIPTOR_SIDEBAND)
		*(uint64_t *)context += read_event(descriptor->fd).lost;
}

uint64_t sampler_count_lost(struct sampler *sampler)
{
	uint64_t lost = sampler->lost_on_closed;

	descriptor_set_visit(&sampler->descriptors, add_lost, &lost);
	return lost;
}

struct cpu_survey {
	struct sampler *sampler;
	struct cpu_list alive;
};

/*
 * A CPU that leaves takes its events with it for good, and may be back before we look. Their
 * enabled time then stands still, which the sideband's otherwise never does.
 */
static void note_alive(struct descriptor *descriptor, void *context)
{
	struct cpu_survey *survey = context;
	uint64_t *last_ns = &survey->sampler->sideband_enabled_ns[descriptor->cpu], enabled_ns;

	if (descriptor->event != DESCRIPTOR_SIDEBAND)
		return;
	enabled_ns = read_event(descriptor->fd).enabled_ns;
	if (enabled_ns != *last_ns)
		cpu_list_add(&survey->alive, descriptor->cpu);
	*last_ns = enabled_ns;
}

static void close_dead(struct descriptor *descriptor, void *context)
{
	struct cpu_survey *survey = context;

	if (cpu_list_has(&survey->alive, descriptor->cpu))
		return;
	add_lost(descriptor, &survey->sampler->lost_on_closed);
	closep(&descriptor->fd);
}

void sampler_revive_cpus(struct sampler *sampler, struct cpu_list *ret_revived)
{
	const struct ring_set *rings = sampler->config.rings;
	struct cpu_survey survey = { .sampler = sampler };

	*ret_revived = (struct cpu_list){};
	/* Events that follow threads are not bound to a CPU's life. */
	if (follows_threads(sampler))
		return;
	descriptor_set_visit(&sampler->descriptors, note_alive, &survey);
	descriptor_set_visit(&sampler->descriptors, close_dead, &survey);
	for (size_t i = 0; i < rings->n_cpus; i++)
		if (!cpu_list_has(&survey.alive, rings->cpus[i]) && open_cpu(sampler, i, NULL) == 0)
			cpu_list_add(ret_revived, rings->cpus[i]);

	if (cpu_list_next(ret_revived, 0) >= 0) {
		sampler_scale_frequency(sampler, sampler->frequency_share);
		sampler_enable(sampler, sampler->enabled);
	}
}
