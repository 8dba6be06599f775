/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/plan.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/quantity.h"
#include "base/text.h"
#include "capture/leader_sampling.h"
#include "capture/perf_opener.h"
#include "capture/records.h"
#include "capture/sampling_trial.h"
#include "record/counting.h"
#include "record/off_cpu.h"
#include "record/target.h"
#include "unwind/unwinder.h"

#define DEFAULT_FREQUENCY_HZ 99 /* out of step with timers that tick at 100 */
#define CHAIN_SAMPLE_BYTES 512 /* a generous sample without a stack copy */
/* A ring of stack copies that lasts less than this loses samples whenever the drain is delayed. */
#define SHORTEST_RING_SPAN_MS 30
#define MANY_CPUS 16

void plan_note(struct plan *plan, const char *format, ...)
{
	va_list args;

	if (plan->n_notes == PLAN_MAX_NOTES)
		return;
	va_start(args, format);
	vsnprintf(plan->notes[plan->n_notes++], sizeof(plan->notes[0]), format, args);
	va_end(args);
}

static int parse_events(struct event_list *events, const struct recording_options *options,
			struct error *err)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < options->n_settings; i++) {
		const struct recording_setting *setting = &options->settings[i];

		if (text_equal(setting->option->key, "event"))
			r = event_list_parse(events, setting->value, err);
		else if (text_equal(setting->option->key, "filter"))
			r = event_list_set_filter(events, setting->value, err);
		else if (text_equal(setting->option->key, "count"))
			events->last_argument =
				events->count; /* so that no filter reaches past it */
	}
	return r == 0 && events->count == 0 ? event_list_parse(events, "cpu-clock", err) : r;
}

static void set_rate(struct perf_event_attr *attr, const struct recording_options *options)
{
	if (attr->sample_period) /* by a term of the event's own */
		return;
	if (options->period) {
		attr->sample_period = options->period;
	} else if ((attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT) &&
		   !options->frequency_hz) {
		attr->sample_period = 1;
	} else {
		attr->freq = true;
		attr->sample_freq = options->frequency_hz ?: DEFAULT_FREQUENCY_HZ;
	}
}

int plan_events(struct plan *plan, const struct recording_options *options, struct error *err)
{
	int64_t max_hz = INT64_MAX;
	bool clamped = false;
	int r = parse_events(&plan->events, options, err);

	if (r == 0)
		r = counting_plan(&plan->counters, options, false, err);
	if (r < 0)
		return r;
	if (options->overwrite && leader_sampling_is_wanted(&plan->events))
		return error_say(
			err, -EINVAL,
			"the modifier S needs every sample, so it cannot go with overwrite");
	file_read_int(AT_FDCWD, "/proc/sys/kernel/perf_event_max_sample_rate", &max_hz);
	for (size_t i = 0; i < plan->events.count; i++) {
		struct perf_event_attr *attr = &plan->events.events[i].attr;

		set_rate(attr, options);
		if (!attr->freq)
			continue;
		clamped |= attr->sample_freq > (uint64_t)max_hz;
		attr->sample_freq = MIN(attr->sample_freq, (uint64_t)max_hz);
		plan->frequency_hz = plan->frequency_hz ?: attr->sample_freq;
	}
	if (clamped)
		plan_note(plan,
			  "the frequency is clamped to %" PRId64
			  " Hz, kernel.perf_event_max_sample_rate",
			  max_hz);
	return 0;
}

/* Off-CPU time, which comes last, has a ring of its own. */
static size_t count_ring_events(const struct plan *plan)
{
	return plan->events.count - plan->events.events[plan->events.count - 1].is_off_cpu;
}

/* Samples a second on a busy CPU, or 0 if only the workload knows. */
static uint64_t total_rate_hz(const struct plan *plan)
{
	uint64_t total = 0;

	for (size_t i = 0; i < count_ring_events(plan); i++) {
		const struct perf_event_attr *attr = &plan->events.events[i].attr;

		if (attr->freq)
			total += attr->sample_freq;
		else if (sampler_is_clock(attr))
			total += NS_PER_SEC / attr->sample_period + 1;
		else
			return 0;
	}
	return total;
}

static uint64_t largest_ring_bytes(const struct target *target)
{
	return CLAMP(256 * MIB / cpu_list_count(&target->sampled), 2 * MIB, 8 * MIB);
}

/* For the events that have no call-graph term. */
static enum call_graph default_call_graph(const struct plan *plan,
					  const struct recording_options *options,
					  uint64_t ring_bytes)
{
	uint64_t copy_bytes = options->stack_bytes + CHAIN_SAMPLE_BYTES;

	if (options->call_graph == CALL_GRAPH_FP || options->call_graph == CALL_GRAPH_NONE)
		return options->call_graph;
	if (unwind_register_mask() == 0)
		return CALL_GRAPH_FP;
	if (options->call_graph == CALL_GRAPH_DWARF)
		return CALL_GRAPH_DWARF;

	for (size_t i = 0; i < count_ring_events(plan); i++)
		if (!plan->events.events[i].attr.freq ||
		    plan->events.events[i].attr.type == PERF_TYPE_TRACEPOINT)
			return CALL_GRAPH_FP;
	if (options->overwrite || ring_bytes < 4 * copy_bytes ||
	    ring_bytes < total_rate_hz(plan) * copy_bytes * SHORTEST_RING_SPAN_MS / 1000)
		return CALL_GRAPH_FP;
	return CALL_GRAPH_DWARF;
}

static enum call_graph event_call_graph(const struct event *event, enum call_graph by_default)
{
	if (text_equal(event->call_graph, "dwarf") && unwind_register_mask() != 0)
		return CALL_GRAPH_DWARF;
	if (text_equal(event->call_graph, "none"))
		return CALL_GRAPH_NONE;
	return event->call_graph[0] ? CALL_GRAPH_FP : by_default;
}

/* The most demanding that any event has. */
static enum call_graph choose_call_graph(const struct plan *plan,
					 const struct recording_options *options,
					 uint64_t ring_bytes)
{
	enum call_graph by_default = default_call_graph(plan, options, ring_bytes);
	enum call_graph chosen = CALL_GRAPH_NONE;

	for (size_t i = 0; i < plan->events.count; i++)
		chosen = MIN(chosen, event_call_graph(&plan->events.events[i], by_default));
	return chosen;
}

static uint64_t round_up_to_power_of_two(uint64_t value)
{
	return value <= 1 ? 1 : UINT64_C(2) << (63 - __builtin_clzll(value - 1));
}

static uint64_t wanted_ring_bytes(const struct plan *plan, const struct recording_options *options,
				  const struct target *target, bool copies_stacks)
{
	uint64_t rate_hz = total_rate_hz(plan), largest = largest_ring_bytes(target), bytes;

	if (options->ring_bytes)
		return MAX(options->ring_bytes,
			   copies_stacks ? 2 * RECORD_MAX_BYTES : getpagesize());
	if (rate_hz == 0 || options->overwrite)
		return largest;
	if (!copies_stacks) /* two seconds, so that the commit timer does all the waking */
		return CLAMP(2 * rate_hz * CHAIN_SAMPLE_BYTES, 64 * KIB, largest);

	/*
	 * A wake-up sweeps all rings, so on many CPUs each costs less and the rings can be smaller.
	 */
	bytes = rate_hz * (options->stack_bytes + CHAIN_SAMPLE_BYTES);
	return CLAMP(bytes / (cpu_list_count(&target->sampled) > MANY_CPUS ? 6 : 3), 512 * KIB,
		     largest);
}

struct ring_set_config plan_rings(const struct plan *plan, const struct recording_options *options,
				  const struct target *target)
{
	uint64_t limit =
		round_up_to_power_of_two(options->ring_bytes ?: largest_ring_bytes(target));
	bool copies_stacks = choose_call_graph(plan, options, limit) == CALL_GRAPH_DWARF;

	return (struct ring_set_config){
		.cpus = &target->present,
		.sampled_cpus = &target->sampled,
		.sample_bytes = round_up_to_power_of_two(
			wanted_ring_bytes(plan, options, target, copies_stacks)),
		/* A flood needs most of the ring as slack. */
		.wake_divisor = total_rate_hz(plan) ? 2 : 4,
		.overwrite = options->overwrite,
	};
}

static bool may_sample_kernel(const struct perf_opener *opener)
{
	struct perf_open_request request = { .attr = ring_set_dummy_attr(),
					     .cpu = -1,
					     .group_fd = -1 };
	_cleanup_close_ int fd = -1;

	request.attr.exclude_kernel = false;
	fd = opener->open(opener, &request);
	return fd != -EACCES;
}

/* As perf does for whoever may sample only user code. */
static int keep_to_user_code(struct plan *plan, struct error *err)
{
	bool changed = false;

	for (size_t i = 0; i < plan->events.count; i++) {
		struct event *event = &plan->events.events[i];
		char *name;

		if (event->privilege_given || event->attr.type == PERF_TYPE_TRACEPOINT)
			continue;
		if (asprintf(&name, "%s%s", event->name, strpbrk(event->name, ":/") ? "u" : ":u") <
		    0)
			return error_oom(err);
		free(event->name);
		event->name = name;
		event->attr.exclude_kernel = event->attr.exclude_hv = changed = true;
	}
	if (changed)
		plan_note(plan, "time in the kernel is not sampled: that needs CAP_PERFMON, or "
				"kernel.perf_event_paranoid at 1 or less");
	return 0;
}

/* A member that is read has the samples of its group's leader, which is the sampled event. */
static struct stored_event complete_event(struct event *event, const struct event *sampled,
					  enum call_graph by_default,
					  const struct recording_options *options)
{
	enum call_graph call_graph = event_call_graph(sampled, by_default);
	const struct perf_event_attr shared = ring_set_dummy_attr();
	struct perf_event_attr *attr = &event->attr;
	struct stored_event stored = { .name = event->name };

	attr->sample_type = RECORD_SAMPLE_TYPE | PERF_SAMPLE_CGROUP;
	attr->sample_id_all = shared.sample_id_all;
	attr->use_clockid = shared.use_clockid;
	attr->clockid = shared.clockid;
	/* With a fixed period, this would make a software event fire every time. */
	if (attr->freq || event->sample_read || event->is_off_cpu)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (sampled->attr.type == PERF_TYPE_TRACEPOINT)
		attr->sample_type |= PERF_SAMPLE_RAW;
	if (call_graph != CALL_GRAPH_NONE)
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	stored.attr = *attr;

	attr->write_backward = options->overwrite;
	/* Linux 7.3 refuses an unprivileged callchain that could hold kernel addresses. */
	attr->exclude_callchain_kernel = attr->exclude_kernel;
	if (call_graph == CALL_GRAPH_DWARF) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = unwind_register_mask();
		attr->sample_stack_user = options->stack_bytes;
	}
	return stored;
}

static int complete_events(struct plan *plan, const struct recording_options *options,
			   const struct ring_set *rings, struct error *err)
{
	enum call_graph by_default = default_call_graph(plan, options, rings->sample_bytes);
	const struct event_list *list = &plan->events, *counted = &plan->counters.events;

	plan->stored = calloc(list->count + counted->count, sizeof(*plan->stored));
	if (!plan->stored)
		return error_oom(err);
	for (size_t i = 0; i < list->count; i++) {
		struct event *event = &list->events[i];
		const struct event *sampled =
			event->sample_read ? &list->events[event->leader] : event;

		plan->stored[i] = complete_event(event, sampled, by_default, options);
	}
	for (size_t i = 0; i < counted->count; i++)
		plan->stored[list->count + i] = counting_stored_event(&counted->events[i]);
	return 0;
}

int plan_complete(struct plan *plan, const struct recording_options *options,
		  const struct target *target, const struct ring_set *rings,
		  const struct perf_opener *opener, struct error *err)
{
	bool own_processes = target->scope == SAMPLER_THREADS || target->scope == SAMPLER_COMMAND;
	int r = 0;

	plan->call_graph = choose_call_graph(plan, options, rings->sample_bytes);
	if (rings->shrunk)
		plan_note(plan,
			  "the rings are smaller (%s a CPU) to fit the locked-memory limit: raise "
			  "\"ulimit -l\" or grant CAP_IPC_LOCK",
			  format_size(rings->sample_bytes).text);
	if (plan->call_graph == CALL_GRAPH_DWARF &&
	    rings->sample_bytes <= options->stack_bytes + CHAIN_SAMPLE_BYTES)
		return error_say(
			err, -ENOBUFS,
			"no stack copy fits the %s rings that the locked-memory limit allows",
			format_size(rings->sample_bytes).text);
	if (own_processes && !may_sample_kernel(opener)) {
		counter_plan_done(&plan->counters);
		r = keep_to_user_code(plan, err) ?:
						   counting_plan(&plan->counters, options, true, err);
	}
	if (r == 0)
		r = sampling_trial(opener, &plan->events, err);
	if (r == 0 && options->off_cpu)
		r = off_cpu_plan(plan, options, err);
	return r < 0 ? r : complete_events(plan, options, rings, err);
}

uint64_t plan_ring_span_ns(const struct plan *plan, const struct ring_set *rings)
{
	/* Only clocks keep their rate, and only a stack copy fixes a sample's size. */
	for (size_t i = 0; i < count_ring_events(plan); i++)
		if (!sampler_is_clock(&plan->events.events[i].attr) ||
		    !plan->events.events[i].attr.sample_stack_user)
			return 0;
	return rings->sample_bytes /
	       MIN(plan->events.events[0].attr.sample_stack_user + 4 * CHAIN_SAMPLE_BYTES,
		   RECORD_MAX_BYTES) *
	       NS_PER_SEC / MAX(total_rate_hz(plan), 1);
}

bool plan_samples_kernel(const struct plan *plan)
{
	for (size_t i = 0; i < plan->events.count; i++)
		if (!plan->events.events[i].attr.exclude_kernel)
			return true;
	return false;
}

void plan_done(struct plan *plan)
{
	event_list_done(&plan->events);
	counter_plan_done(&plan->counters);
	free(plan->stored);
}
