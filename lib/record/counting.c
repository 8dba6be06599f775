/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "record/counting.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "capture/perf_clock.h"
#include "capture/records.h"
#include "event/host.h"
#include "perfdata/counter_format.h"
#include "record/plan.h"
#include "record/recording.h"
#include "record/segmenter.h"
#include "record/target.h"

/* A reading this near is taken on the wake-up at hand, which at 1 s is always the commit's. */
#define EARLY_SHARE 200
#define RETRY_NS (10 * NS_PER_MS)

struct counter_sample {
	struct sample_head head;
	uint64_t period;
	struct counter_detail detail;
};

/* A count cannot be narrowed afterwards, as samples can. */
static int check_target(const struct event *event, const struct recording_options *options,
			struct error *err)
{
	if (options->overwrite)
		return error_say(
			err, -EINVAL,
			"counts are stored as they are read, so they cannot go with overwrite");
	if (event->uncore)
		return 0;
	if (options->unit[0]) {
		error_say(err, -EINVAL, "%s cannot be counted for a unit across its restarts",
			  event->name);
		error_remedy(err, "give its cgroup instead, as in \"-G system.slice/%s\"",
			     options->unit);
		return -EINVAL;
	}
	if (options->n_pids && cpu_list_count(&options->cpus))
		return error_say(err, -EINVAL,
				 "%s can be counted for processes or for CPUs, not both",
				 event->name);
	return 0;
}

/* perf record's --count is its -c. */
static int add_events(struct counter_plan *counters, struct event_host *host, const char *text,
		      struct error *err)
{
	int r = counter_plan_add_events(counters, host, text, err);

	if (r < 0 && !text[strspn(text, "0123456789")])
		error_remedy(err, "--count takes events; to sample every Nth event, use -c");
	return r;
}

int counting_plan(struct counter_plan *counters, const struct recording_options *options,
		  bool user_only, struct error *err)
{
	_cleanup_(event_host_freep) struct event_host *host = NULL;
	int r = event_host_new("/", NULL, &host, err);

	if (r == 0)
		host->user_only = user_only;
	for (size_t i = 0; r == 0 && i < options->n_settings; i++) {
		const struct recording_setting *setting = &options->settings[i];

		if (text_equal(setting->option->key, "count"))
			r = add_events(counters, host, setting->value, err);
		else if (text_equal(setting->option->key, "metric"))
			r = counter_plan_add_metrics(counters, host, setting->value, err);
	}
	for (size_t i = 0; r == 0 && i < counters->events.count; i++)
		r = check_target(&counters->events.events[i], options, err);
	return r;
}

struct stored_event counting_stored_event(const struct event *event)
{
	const struct perf_event_attr shared = ring_set_dummy_attr();
	struct stored_event stored = { .name = event->name, .attr = event->attr };
	struct perf_event_attr *attr = &stored.attr;

	attr->sample_period = attr->freq = 0;
	attr->sample_type = RECORD_SAMPLE_TYPE | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
	attr->sample_id_all = shared.sample_id_all;
	attr->use_clockid = shared.use_clockid;
	attr->clockid = shared.clockid;
	/* Or readers would take the detail for the tracepoint's fields. */
	if (attr->type == PERF_TYPE_TRACEPOINT)
		attr->type = PERF_TYPE_RAW;
	return stored;
}

static int describe(const struct counter_plan *counters, struct buffer *out)
{
	_cleanup_json_ struct json_object *description = json_object_new_object();
	struct json_object *events = json_set(description, "events", json_object_new_object());
	const char *text;

	for (size_t i = 0; i < counters->events.count; i++) {
		const struct event *event = &counters->events.events[i];
		struct json_object *measure =
			json_set(events, event->name, json_object_new_object());

		if (!json_set(measure, "scale", json_object_new_double(event->measure.scale)))
			return -ENOMEM;
		json_set_text(measure, "unit", event->measure.unit);
		json_set_bool(measure, "snapshot", event->measure.snapshot);
	}
	json_set(description, "metrics", json_object_get(counters->metrics));
	text = json_format(description);
	if (text)
		buffer_add(out, text, strlen(text));
	return text && !out->failed ? 0 : -ENOMEM;
}

int counting_open(struct counting *c, const struct recording_setup *setup, struct plan *plan,
		  const struct target *target, struct segmenter *segmenter, struct error *err)
{
	const struct counter_set_config config = {
		.opener = setup->opener,
		.root = "/",
		.events = &plan->counters.events,
		.cpus = &target->sampled,
		.scope = target->scope,
		.targets = target->ids,
		.n_targets = target->n_ids,
	};

	if (plan->counters.events.count == 0)
		return 0;
	*c = (struct counting){
		.segmenter = segmenter,
		.first_id = plan->events.count + 1,
		.interval_ns = setup->options->interval_ns,
	};
	if (describe(&plan->counters,
		     feature_set_begin(&segmenter->features, PERFDATA_FEATURE_COUNTERS)) < 0)
		return error_oom(err);
	return counter_set_new(&config, &c->set, err);
}

void counting_done(struct counting *c)
{
	counter_set_free(take_ptr(c->set));
}

void counting_enable(struct counting *c, bool enable)
{
	uint64_t now_ns = perf_clock_now_ns();

	if (!c->set || enable == !!c->due_ns)
		return;
	counter_set_enable(c->set, enable, now_ns);
	c->due_ns = enable ? now_ns + c->interval_ns : 0;
}

static void store_reading(const struct counter_reading *reading, void *context)
{
	const struct counting *c = context;
	struct counter_sample *sample = segmenter_next(c->segmenter);

	*sample = (struct counter_sample){
		.head = {
			.header = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof(*sample) },
			.id = c->first_id + reading->event,
			.pid = -1,
			.tid = -1,
			.time_ns = c->segmenter->time_ns,
			.cpu = reading->cpu,
		},
		.period = reading->value,
		.detail = {
			.size = sizeof(sample->detail) - sizeof(sample->detail.size),
			.socket = reading->socket,
			.interval_ns = reading->interval_ns,
			.counted_ns = reading->counted_ns,
		},
	};
	segmenter_add(c->segmenter, sizeof(*sample));
}

void counting_store(struct counting *c)
{
	/* While the disk takes nothing the counters run on, and the next interval covers it all. */
	if (c->set && segmenter_admit(c->segmenter))
		counter_set_read(c->set, perf_clock_now_ns(), store_reading, c);
}

void counting_tick(struct counting *c, uint64_t now_ns)
{
	if (!c->due_ns || now_ns + c->interval_ns / EARLY_SHARE < c->due_ns)
		return;
	if (c->segmenter->time_ns < now_ns) {
		c->due_ns = now_ns + RETRY_NS;
		return;
	}
	counting_store(c);
	c->due_ns = now_ns + c->interval_ns;
}
