/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "options_meaning.h"

#include "base/buffer.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "record/plan.h"

/* Each add_*() appends bytes that are the same whenever the meaning is. */

static void add_text(struct buffer *out, const char *text)
{
	buffer_add(out, text ?: "", strlen(text ?: "") + 1);
}

/* Takes the structure whole, so that a new option counts without a change here. */
static void add_plain_fields(struct buffer *out, const struct recording_options *options)
{
	struct recording_options plain;
	size_t unit_length = strlen(options->unit);

	memcpy(&plain, options, sizeof(plain));
	memset(plain.unit + unit_length, 0, sizeof(plain.unit) - unit_length);
	/* Compared elsewhere. */
	plain.settings = NULL;
	plain.pids = NULL;
	plain.n_settings = plain.settings_capacity = plain.n_pids = plain.pids_capacity = 0;
	plain.n_cgroups = plain.frequency_hz = plain.period = 0;
	/* Always so in a session. */
	plain.all_cpus = plain.rotates = true;
	buffer_add(out, &plain, sizeof(plain));
}

static void add_events(struct buffer *out, const struct event_list *list)
{
	buffer_add_u64(out, list->count);
	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->events[i];

		add_text(out, event->name);
		add_text(out, event->filter);
		add_text(out, event->call_graph);
		buffer_add(out, &event->attr, sizeof(event->attr));
		buffer_add_u64(out, event->leader);
		buffer_add_u32(out,
			       event->most_precise | event->weak << 1 | event->sample_read << 2);
	}
}

static void add_plan(struct buffer *out, const struct recording_options *options)
{
	_cleanup_(plan_done) struct plan plan = {};
	struct error ignored;

	if (plan_events(&plan, options, &ignored) < 0) {
		out->failed = true;
		return;
	}
	add_events(out, &plan.events);
	add_events(out, &plan.counters.events);
	add_text(out, json_format(plan.counters.metrics));
}

/* An object's keys serve as a set. */
static void add_cgroups_to_set(struct json_object *set, const char *list)
{
	_cleanup_free_ char *copy = strdup(list);
	char *rest = copy, *name;

	while (rest && (name = strtok_r(NULL, ",", &rest))) {
		name += strspn(name, " /");
		for (char *end = strchr(name, '\0'); end > name && end[-1] == '/';)
			*--end = '\0';
		json_set_bool(set, name, true);
	}
}

static struct json_object *collect_targets(const struct recording_options *options)
{
	struct json_object *set = json_object_new_object();

	for (size_t i = 0; i < options->n_pids; i++) {
		char key[16];

		snprintf(key, sizeof(key), "/%d", options->pids[i]);
		json_set_bool(set, key, true);
	}
	for (size_t i = 0; i < options->n_settings; i++)
		if (text_equal(options->settings[i].option->key, "cgroup"))
			add_cgroups_to_set(set, options->settings[i].value);
	return set;
}

static bool are_spelled_alike(const struct recording_options *a, const struct recording_options *b)
{
	if (a->n_settings != b->n_settings)
		return false;
	for (size_t i = 0; i < a->n_settings; i++)
		if (a->settings[i].option != b->settings[i].option ||
		    !text_equal(a->settings[i].value, b->settings[i].value))
			return false;
	return true;
}

bool options_mean_the_same(const struct recording_options *a, const struct recording_options *b)
{
	_cleanup_json_ struct json_object *a_targets = collect_targets(a);
	_cleanup_json_ struct json_object *b_targets = collect_targets(b);
	_cleanup_(buffer_done) struct buffer a_bytes = {};
	_cleanup_(buffer_done) struct buffer b_bytes = {};

	/* The usual case, in which no event table need be read. */
	if (are_spelled_alike(a, b))
		return true;
	add_plain_fields(&a_bytes, a);
	add_plan(&a_bytes, a);
	add_plain_fields(&b_bytes, b);
	add_plan(&b_bytes, b);
	return json_object_equal(a_targets, b_targets) && !a_bytes.failed && !b_bytes.failed &&
	       a_bytes.size == b_bytes.size &&
	       memcmp(a_bytes.data, b_bytes.data, a_bytes.size) == 0;
}
