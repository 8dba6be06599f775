/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/coverage.h"

#include <errno.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/macros.h"
#include "base/quantity.h"
#include "base/text.h"

#define MERGE_WITHIN_NS (100 * NS_PER_MS)

struct coverage_edge {
	uint64_t time_ns;
	int step; /* in the number of recordings under way */
};

static int add_edges(struct coverage *coverage, struct time_range time, int step)
{
	if (array_reserve(coverage->edges, coverage->edges_capacity, coverage->n_edges + 2) < 0)
		return -ENOMEM;
	coverage->edges[coverage->n_edges++] = (struct coverage_edge){ time.start_ns, step };
	coverage->edges[coverage->n_edges++] = (struct coverage_edge){ time.end_ns, -step };
	return 0;
}

int coverage_add_time(struct coverage *coverage, struct time_range time)
{
	if (time.end_ns <= time.start_ns)
		return 0;
	coverage->recorded_ns += time_range_length(time);
	time_range_extend(&coverage->span, time);
	return add_edges(coverage, time, 1);
}

int coverage_remove_time(struct coverage *coverage, struct time_range time)
{
	coverage->recorded_ns -= time_range_length(time);
	return add_edges(coverage, time, -1);
}

static int compare_edges(const void *left, const void *right)
{
	const struct coverage_edge *a = left, *b = right;

	return COMPARE(a->time_ns, b->time_ns);
}

void coverage_finish(struct coverage *coverage)
{
	const struct coverage_edge *edges = coverage->edges;
	int64_t n_recording = 0;

	if (coverage->n_hosts < 2 || coverage->lacks_wall_clock || !edges)
		return;
	qsort(coverage->edges, coverage->n_edges, sizeof(*edges), compare_edges);
	coverage->recorded_ns = 0;
	for (size_t i = 0; i < coverage->n_edges; n_recording += edges[i++].step)
		if (n_recording > 0)
			coverage->recorded_ns += edges[i].time_ns - edges[i - 1].time_ns;
}

static bool continues(const struct flaw *last, enum flaw_kind kind, struct time_range time,
		      const char *cause)
{
	return last->kind == kind && text_equal(last->cause, cause) &&
	       time.start_ns >= last->time.start_ns &&
	       time.start_ns <= last->time.end_ns + MERGE_WITHIN_NS;
}

int coverage_add_flaw(struct coverage *coverage, const char *host, enum flaw_kind kind,
		      struct time_range time, uint64_t count, const char *cause)
{
	struct flaw *last = coverage->n_flaws ? &coverage->flaws[coverage->n_flaws - 1] : NULL;
	struct flaw flaw = { kind, time, count, NULL, host };

	if (last && last->host == host && continues(last, kind, time, cause)) {
		last->time.end_ns = MAX(last->time.end_ns, time.end_ns);
		last->count += count;
		coverage->totals[kind] += count;
		return 0;
	}
	coverage->totals[kind] += count ?: 1;
	if (coverage->listed[kind] == COVERAGE_MAX_FLAWS)
		return 0;
	if (array_reserve(coverage->flaws, coverage->flaws_capacity, coverage->n_flaws + 1) < 0)
		return -ENOMEM;
	flaw.cause = cause ? strdup(cause) : NULL;
	if (cause && !flaw.cause)
		return -ENOMEM;
	coverage->flaws[coverage->n_flaws++] = flaw;
	coverage->listed[kind]++;
	return 0;
}

void coverage_done(struct coverage *coverage)
{
	for (size_t i = 0; i < coverage->n_flaws; i++)
		free(coverage->flaws[i].cause);
	free(coverage->flaws);
	free(coverage->edges);
	*coverage = (struct coverage){};
}

const char *flaw_kind_name(enum flaw_kind kind)
{
	static const char *const names[FLAW_KINDS] = { "gap", "loss", "throttle", "damage" };

	return names[kind];
}

const char *coverage_flaw_host(const struct coverage *coverage, const struct flaw *flaw)
{
	return coverage->n_hosts > 1 ? flaw->host : NULL;
}

static void set_times(struct json_object *object, const struct coverage *coverage,
		      struct time_range time)
{
	bool known = !coverage->lacks_wall_clock && time.end_ns > 0;

	json_set_text(object, "start", known ? format_iso_time(time.start_ns).text : NULL);
	json_set_text(object, "end", known ? format_iso_time(time.end_ns).text : NULL);
}

void coverage_to_json(const struct coverage *coverage, struct json_object *object)
{
	struct json_object *flaws;

	set_times(object, coverage, coverage->span);
	json_set_double(object, "recorded_seconds", (double)coverage->recorded_ns / NS_PER_SEC);
	json_set_u64(object, "files", coverage->n_files);
	json_set_u64(object, "hosts", coverage->n_hosts);
	json_set_u64(object, "lost", coverage->totals[FLAW_LOSS]);
	flaws = json_set(object, "flaws", json_object_new_array());
	for (size_t i = 0; i < coverage->n_flaws; i++) {
		const struct flaw *flaw = &coverage->flaws[i];
		struct json_object *item = json_append(flaws, json_object_new_object());

		json_set_text(item, "kind", flaw_kind_name(flaw->kind));
		if (coverage_flaw_host(coverage, flaw))
			json_set_text(item, "host", flaw->host);
		set_times(item, coverage, flaw->time);
		if (flaw->cause)
			json_set_text(item, "cause", flaw->cause);
		else
			json_set_u64(item, "count", flaw->count);
	}
}
