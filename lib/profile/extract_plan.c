/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/extract_plan.h"

#include "base/error.h"
#include "base/text.h"

/* Sections that tell where things lie in their own file, or when its samples begin and end. */
#define FEATURE_AUXTRACE 18
#define FEATURE_SAMPLE_TIME 21
#define FEATURE_DIR_FORMAT 24
#define FEATURE_END_OF_PIPED 32 /* perf 6.1's mark, and the first that it does not know */

uint64_t extract_plan_event_id(const struct extract_plan *plan, const struct recorded_event *event)
{
	for (size_t i = 0; i < plan->events.count; i++) {
		/* Like files list their events alike, so the search mostly ends at once. */
		const struct recorded_event *known =
			plan->events.events[(event->index + i) % plan->events.count];

		if (text_equal(known->name, event->name) &&
		    memcmp(&known->attr, &event->attr, sizeof(event->attr)) == 0)
			return known->index + 1;
	}
	return 0;
}

/* 1 unless both have the feature and it differs. */
static int feature_agrees(const struct extract_plan *plan, struct perfdata_input *input,
			  enum perfdata_feature feature, struct error *err)
{
	const struct buffer *known = &plan->features.bodies[feature];
	_cleanup_(buffer_done) struct buffer body = {};
	int r = known->size ? perfdata_input_feature(input, feature, &body, err) : 0;

	if (r <= 0)
		return r ?: 1;
	return body.size == known->size && memcmp(body.data, known->data, body.size) == 0;
}

static int can_join(const struct extract_plan *plan, struct perfdata_input *input,
		    struct error *err)
{
	const struct perfdata_summary *summary = perfdata_input_summary(input);
	int r = 1;

	if (!text_equal(summary->info.boot_id, plan->info.boot_id))
		return 0;
	/* Our records all carry their event's id in the same place. perf's may have none. */
	for (size_t i = 0; !plan->from_perfkeep && i < summary->events.count; i++)
		if (extract_plan_event_id(plan, summary->events.events[i]) == 0)
			return 0;
	if (!plan->from_perfkeep)
		r = feature_agrees(plan, input, PERFDATA_FEATURE_HOSTNAME, err);
	if (r > 0)
		r = feature_agrees(plan, input, PERFDATA_FEATURE_COUNTERS, err);
	return r <= 0 ? r : feature_agrees(plan, input, PERFDATA_FEATURE_TRACING_DATA, err);
}

static int add_events(struct extract_plan *plan, const struct event_table *events, bool is_first,
		      struct error *err)
{
	for (size_t i = 0; i < events->count; i++) {
		const struct recorded_event *event = events->events[i];
		int r;

		if (event->attr.sample_type & PERF_SAMPLE_READ)
			return error_say(err, -ENOTSUP,
					 "the samples of %s read a group, and cannot be extracted",
					 event->name);
		if (!is_first && extract_plan_event_id(plan, event) > 0)
			continue;
		r = event_table_add(&plan->events, cursor_over(&event->attr, sizeof(event->attr)),
				    cursor_over("", 0), err);
		if (r < 0)
			return r;
		if (recorded_event_rename(plan->events.events[plan->events.count - 1], event->name,
					  strlen(event->name)) < 0)
			return error_oom(err);
	}
	return 0;
}

static int add_features(struct extract_plan *plan, struct perfdata_input *input, struct error *err)
{
	int r = 0;

	for (unsigned i = 0; r >= 0 && i < PERFDATA_FEATURE_LIMIT; i++) {
		struct buffer *body = &plan->features.bodies[i];
		bool carries_over = i != FEATURE_AUXTRACE && i != FEATURE_SAMPLE_TIME &&
				    i != FEATURE_DIR_FORMAT &&
				    (i < FEATURE_END_OF_PIPED || plan->from_perfkeep);

		/* Lists of build ids can simply be joined. */
		if (carries_over && (body->size == 0 || i == PERFDATA_FEATURE_BUILD_ID))
			r = perfdata_input_feature(input, i, body, err);
	}
	return MIN(r, 0);
}

int extract_plan_add(struct extract_plan *plan, struct perfdata_input *input, struct error *err)
{
	const struct perfdata_summary *summary = perfdata_input_summary(input);
	bool is_first = plan->events.count == 0;
	int r = is_first ? 1 : can_join(plan, input, err);

	if (r <= 0)
		return r;
	plan->from_perfkeep = summary->info.boot_id[0];
	memcpy(plan->info.boot_id, summary->info.boot_id, sizeof(plan->info.boot_id));
	if (summary->info.kallsyms_id.size > 0)
		plan->info.kallsyms_id = summary->info.kallsyms_id;
	for (size_t i = 0; i < summary->info.n_build_ids; i++)
		if (segment_info_add_build_id(&plan->info, &summary->info.build_ids[i]) < 0)
			return error_oom(err);
	r = add_events(plan, &summary->events, is_first, err) ?: add_features(plan, input, err);
	return r ?: 1;
}

void extract_plan_done(struct extract_plan *plan)
{
	event_table_done(&plan->events);
	feature_set_done(&plan->features);
	segment_info_done(&plan->info);
	*plan = (struct extract_plan){};
}
