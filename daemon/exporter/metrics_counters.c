/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "metrics_counters.h"

#include <math.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "exposition.h"
#include "profile/counter_series.h"
#include "profile/scan.h"

/* After longer without a scrape, totals begin anew, which Prometheus takes for a restart. */
#define MAX_LOOK_BACK_NS (5 * NS_PER_MIN)
/* Counts lie among the samples, so reading them costs more on a large host. Then it is rarer. */
#define PAUSE_PER_CPU_TIME 1000
#define MAX_PAUSE_NS NS_PER_MIN

static const struct exposed_label labels[] = {
	{ "session", "session" }, { "event", "event" },	  { "metric", "metric" },
	{ "unit", "unit" },	  { "socket", "socket" }, {},
};

static const struct exposed_member members[] = {
	{ "perfkeep_event_total", "total", .help = "What a counted event has added up to." },
	{ "perfkeep_event_rate", "per_second",
	  .help = "Its count a second, over the readings since the previous scrape." },
	{ "perfkeep_event_level", "level",
	  .help = "The latest reading of an event that is a level." },
	{ "perfkeep_metric", "value",
	  .help = "A metric, over the readings since the previous scrape." },
	{ "perfkeep_counted_ratio", "counted",
	  .help = "The share of that time for which its events had counters." },
	{},
};

struct update {
	const char *session;
	struct json_object *before, *series;
	uint64_t latest_ns;
};

static void set_number(struct json_object *object, const char *key, double value)
{
	json_set(object, key, json_object_new_double(value));
}

static void take_row(const struct counter_row *row, void *context)
{
	struct update *update = context;
	struct json_object *series;
	_cleanup_free_ char *key = NULL;
	double total;

	if (asprintf(&key, "%d %d %s", row->is_metric, row->place, row->name) < 0) {
		key = NULL;
		return;
	}
	total = json_get_double(json_get(update->before, key, json_type_object), "total");
	series = json_set(update->series, key, json_object_new_object());
	json_set_text(series, "session", update->session);
	json_set_text(series, row->is_metric ? "metric" : "event", row->name);
	json_set_text(series, "unit", row->unit);
	if (row->place >= 0)
		json_set_u64(series, "socket", row->place);
	if (row->is_metric || row->is_level)
		set_number(series, row->is_metric ? "value" : "level", row->value);
	else if (isfinite(row->value) || total > 0)
		set_number(series, "total", total + (isfinite(row->value) ? row->value : 0));
	set_number(series, "per_second", row->per_second);
	set_number(series, "counted", row->counted);
	update->latest_ns = MAX(update->latest_ns, row->time_ns);
}

/* Without new readings, the last ones stand. Returns whether they are still of use. */
static bool update_session(struct json_object *state, const char *store, const char *session)
{
	uint64_t now_ns = clock_now_ns(CLOCK_REALTIME), read_ns = json_get_u64(state, "read_ns");
	bool continues = read_ns <= now_ns && now_ns - read_ns <= MAX_LOOK_BACK_NS;
	_cleanup_json_ struct json_object *series = json_object_new_object();
	_cleanup_(scan_freep) struct scan *scan = NULL;
	struct update update = { session, .series = series };
	struct counter_query query = { COUNTER_BY_SOCKET, true, take_row, &update };
	struct selection selection = SELECTION_ALL;

	selection.state_dir = store;
	selection.session = session;
	selection.range.start_ns = continues ? read_ns + 1 : now_ns - MAX_LOOK_BACK_NS;
	update.before = continues ? json_get(state, "series", json_type_object) : NULL;
	if (scan_new(&selection, &scan, &(struct error){}) < 0 ||
	    counter_series_scan(scan, &query, NULL) < 0)
		return continues;
	json_set_u64(state, "read_ns", update.latest_ns);
	json_set(state, "series", take_ptr(series));
	return true;
}

static bool is_counting(struct json_object *session)
{
	return text_equal(json_get_text(session, "state"), "recording") &&
	       json_length(json_get(session, "counters", json_type_array)) > 0;
}

static void update_all(struct metrics_counters *counters, const char *store,
		       struct json_object *sessions)
{
	_cleanup_json_ struct json_object *before = counters->sessions;
	uint64_t cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);

	counters->sessions = json_object_new_object();
	for (size_t i = 0; i < json_length(sessions); i++) {
		struct json_object *session = json_object_array_get_idx(sessions, i);
		const char *name = json_get_text(session, "name") ?: "";
		_cleanup_json_ struct json_object *state =
			json_object_get(json_get(before, name, json_type_object)) ?:
				json_object_new_object();

		if (is_counting(session) && update_session(state, store, name))
			json_set(counters->sessions, name, take_ptr(state));
	}
	cpu_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	counters->due_ns =
		clock_now_ns(CLOCK_MONOTONIC) + MIN(cpu_ns * PAUSE_PER_CPU_TIME, MAX_PAUSE_NS);
}

static void append_series(struct json_object *all, struct json_object *series)
{
	struct json_object_iter one;

	if (series)
		json_object_object_foreachC(series, one) json_append(all, json_object_get(one.val));
}

void metrics_counters_print(struct metrics_counters *counters, const char *store,
			    struct json_object *sessions, FILE *out)
{
	_cleanup_json_ struct json_object *all = json_object_new_array();

	if (sessions && clock_now_ns(CLOCK_MONOTONIC) >= counters->due_ns)
		update_all(counters, store, sessions);
	for (size_t i = 0; i < json_length(sessions); i++) {
		struct json_object *session = json_object_array_get_idx(sessions, i);
		struct json_object *state = json_get(
			counters->sessions, json_get_text(session, "name") ?: "", json_type_object);

		if (is_counting(session))
			append_series(all, json_get(state, "series", json_type_object));
	}
	exposition_print(out, all, members, labels);
}

void metrics_counters_done(struct metrics_counters *counters)
{
	json_object_put(counters->sessions);
}
