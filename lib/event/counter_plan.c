/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/counter_plan.h"

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "event/host_load.h"
#include "event/metric.h"
#include "event/nearest.h"
#include "event/placement.h"
#include "event/table.h"

static bool is_planned(const struct event_list *list, const struct event *event)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct event *other = &list->events[i];
		uint64_t config = event->attr.config;

		if (other->attr.type == event->attr.type && text_equal(other->name, event->name) &&
		    (other->attr.config == config ||
		     (other->placement.other_counters && other->placement.other_config == config)))
			return true;
	}
	return false;
}

/* Joins the list's last count events to the group at first, if there is room for them all. */
static bool join_group(struct event_list *list, size_t first, size_t count)
{
	size_t end = event_list_group_end(list, first), tail = list->count - count;
	size_t size = end - first;
	_cleanup_free_ struct event *trial = calloc(size + count, sizeof(*trial));

	if (!trial || size + count > COUNTER_GROUP_MAX)
		return false;
	memcpy(trial, &list->events[first], size * sizeof(*trial));
	memcpy(trial + size, &list->events[tail], count * sizeof(*trial));
	if (placement_fit(trial, size + count, NULL) < 0)
		return false;

	memmove(&list->events[end + count], &list->events[end], (tail - end) * sizeof(*trial));
	memcpy(&list->events[first], trial, (size + count) * sizeof(*trial));
	for (size_t i = first; i < end + count; i++)
		list->events[i].leader = first;
	for (size_t i = end + count; i < list->count; i++)
		list->events[i].leader += count;
	return true;
}

/*
 * An uncore unit's counters are ours alone, so its groups are filled up: they then take fewer turns
 * and fewer reads. A full group on a core might never find all its counters free.
 */
static int pack_last_group(struct event_list *list, struct error *err)
{
	size_t last = list->events[list->count - 1].leader;
	const struct event *event = &list->events[last];

	if (!event->uncore || !event->placement.counters)
		return 0;
	for (size_t first = 0; first < last; first = event_list_group_end(list, first)) {
		const struct event *leader = &list->events[first];

		if (leader->pmu_type != event->pmu_type)
			continue;
		if (!event->attr.pinned && !event->attr.exclusive &&
		    join_group(list, first, list->count - last))
			return 0;
		if (event->placement.one_group)
			return error_say(
				err, -ENOSPC,
				"no counter is left for %s, and its unit cannot take turns",
				event->name);
	}
	return 0;
}

/* Splits the group wherever the next event does not fit. */
static int add_group(struct event_list *list, const struct event *events, size_t count,
		     struct error *err)
{
	size_t before = list->count;
	int r = 0;

	for (size_t i = 0; r == 0 && i < count; i++) {
		bool follows = list->count > before;

		if (is_planned(list, &events[i]))
			continue;
		r = event_list_add(list, &events[i], err);
		/* An uncore unit counts for the whole host, and the others maybe for a process. */
		if (r == 0 && follows && list->events[list->count - 2].uncore == events[i].uncore)
			join_group(list, list->events[list->count - 2].leader, 1);
	}
	return r == 0 && list->count > before ? pack_last_group(list, err) : r;
}

static int add_list(struct counter_plan *plan, const struct event_list *list, struct error *err)
{
	int r = 0;

	for (size_t first = 0, end; r == 0 && first < list->count; first = end) {
		end = event_list_group_end(list, first);
		r = add_group(&plan->events, &list->events[first], end - first, err);
	}
	return r;
}

int counter_plan_add_events(struct counter_plan *plan, struct event_host *host, const char *text,
			    struct error *err)
{
	_cleanup_(event_list_done) struct event_list list = {};
	int r = event_list_parse_on(&list, host, text, err);

	return r < 0 ? r : add_list(plan, &list, err);
}

static int add_metric(struct counter_plan *plan, struct event_host *host,
		      struct json_object *definition, struct error *err)
{
	_cleanup_(event_list_done) struct event_list list = {};
	_cleanup_json_ struct json_object *metric = NULL;
	int r = metric_resolve(host, definition, &list, &metric, err);

	if (r < 0)
		return r;
	for (size_t i = 0; i < json_length(plan->metrics); i++)
		if (json_object_equal(metric, json_object_array_get_idx(plan->metrics, i)))
			return 0;
	plan->metrics = plan->metrics ?: json_object_new_array();
	if (!json_append(plan->metrics, take_ptr(metric)))
		return error_oom(err);
	return add_list(plan, &list, err);
}

/* Users may write hyphens for the tables' underscores. */
static const char *normalise_name(char *name)
{
	name += strspn(name, " \t");
	for (size_t length = strlen(name); length && strchr(" \t", name[length - 1]);)
		name[--length] = '\0';
	for (char *hyphen = name; (hyphen = strchr(hyphen, '-'));)
		*hyphen = '_';
	return name;
}

static int add_named_metrics(struct counter_plan *plan, struct event_host *host,
			     struct json_object *definitions, const char *wanted, struct error *err)
{
	struct nearest nearest = { .wanted = wanted };
	bool found = false;

	json_object_object_foreach(definitions, name, definition) {
		int r;

		nearest_offer(&nearest, name);
		if (strcasecmp(name, wanted) != 0 &&
		    !table_list_matches(json_get_text(definition, "MetricGroup"), wanted))
			continue;
		found = true;
		r = add_metric(plan, host, definition, err);
		if (r < 0)
			return r;
	}
	if (found)
		return 0;
	error_say(err, -ENOENT, "this CPU has no metric named \"%s\"", wanted);
	nearest_suggest(&nearest, err);
	return -ENOENT;
}

int counter_plan_add_metrics(struct counter_plan *plan, struct event_host *host, const char *names,
			     struct error *err)
{
	_cleanup_json_ struct json_object *definitions = NULL;
	_cleanup_free_ char *copy = strdup(names);
	int r = copy ? event_host_load(host, err) : error_oom(err);

	if (r < 0)
		return r;
	definitions = metric_definitions(host);
	if (!definitions)
		return error_oom(err);
	for (char *rest = copy; r == 0 && rest;)
		r = add_named_metrics(plan, host, definitions, normalise_name(strsep(&rest, ",")),
				      err);
	return r;
}

void counter_plan_done(struct counter_plan *plan)
{
	event_list_done(&plan->events);
	json_object_put(take_ptr(plan->metrics));
}
