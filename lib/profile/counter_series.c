/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/counter_series.h"

#include <math.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "event/formula.h"
#include "perfdata/counter_format.h"
#include "profile/scan.h"

/* One event in one place. Times add up over its CPUs, except for duration_ns. */
struct tally {
	struct json_object *measure;
	double sum;
	uint64_t duration_ns, latest_ns;
	uint64_t interval_ns, counted_ns;
	uint64_t missed_ns; /* of readings in which it never had a counter */
	UT_hash_handle hh;
	char name[];
};

struct place {
	int number;
	struct tally *tallies;
	UT_hash_handle hh;
};

struct series {
	const struct counter_query *query;
	struct json_object *description; /* of the current file */
	struct json_object *metrics; /* by name: those that the tallies were counted for */
	struct place *places;
	const struct scanned_host *host;
	uint64_t time_ns;
	bool has_counts;
};

static void clear_places(struct series *s)
{
	struct place *place = s->places, *next_place;

	HASH_CLEAR(hh, s->places);
	for (; place; place = next_place) {
		struct tally *tally = place->tallies, *next;

		HASH_CLEAR(hh, place->tallies);
		for (; tally; tally = next) {
			next = tally->hh.next;
			json_object_put(tally->measure);
			free(tally);
		}
		next_place = place->hh.next;
		free(place);
	}
}

static void series_done(struct series *s)
{
	clear_places(s);
	json_object_put(s->description);
	json_object_put(s->metrics);
}

static double tally_value(const struct tally *t)
{
	double scale = json_get_double(t->measure, "scale");

	if (t->missed_ns == 0)
		return t->sum * scale;
	if (t->counted_ns == 0)
		return NAN;
	return t->sum * scale * t->interval_ns / (t->interval_ns - t->missed_ns);
}

static double tally_counted(const struct tally *t)
{
	return t->interval_ns ? (double)t->counted_ns / t->interval_ns : 1;
}

struct evaluation {
	const struct place *place;
	struct json_object *operands;
	struct counter_row *row;
};

/* Adds up the instances of a unit that are in this place. */
static int operand_value(const char *name, double *ret, void *context)
{
	struct evaluation *e = context;
	struct json_object *events = json_get(e->operands, name, json_type_array);
	bool found = text_equal(name, FORMULA_DURATION);

	*ret = found ? (double)e->row->interval_ns / NS_PER_SEC : 0;
	for (size_t i = 0; i < json_length(events); i++) {
		const char *event = json_object_get_string(json_object_array_get_idx(events, i));
		const struct tally *tally = NULL;

		if (event)
			HASH_FIND_STR(e->place->tallies, event, tally);
		if (!tally)
			continue;
		found = true;
		*ret += tally_value(tally);
		e->row->interval_ns = tally->duration_ns;
		e->row->counted = MIN(e->row->counted, tally_counted(tally));
	}
	return found ? 0 : -ENOENT;
}

static void give_metric(const struct series *s, const struct place *place, const char *name,
			struct json_object *metric)
{
	struct counter_row row = {
		.time_ns = s->time_ns,
		.host = s->host->name,
		.place = place->number,
		.name = name,
		.unit = json_get_text(metric, "unit") ?: "",
		.is_metric = true,
		.per_second = NAN,
		.counted = 1,
	};
	struct evaluation e = { place, json_get(metric, "operands", json_type_object), &row };
	const char *formula = json_get_text(metric, "formula") ?: "";

	/* The first pass learns the duration, which a formula may name before any event. */
	for (int pass = 0; pass < 2; pass++)
		if (formula_evaluate(formula, operand_value, &e, &row.value, NULL) < 0)
			return;
	row.value *= json_get_double(metric, "scale");
	s->query->take(&row, s->query->context);
}

static void give_tally(const struct series *s, const struct place *place, const struct tally *t)
{
	struct counter_row row = {
		.time_ns = s->time_ns,
		.interval_ns = t->duration_ns,
		.host = s->host->name,
		.place = place->number,
		.name = t->name,
		.unit = json_get_text(t->measure, "unit") ?: "",
		.is_level = json_get_bool(t->measure, "snapshot"),
		.value = tally_value(t),
		.per_second = NAN,
		.counted = tally_counted(t),
	};

	if (t->duration_ns && !row.is_level)
		row.per_second = row.value * NS_PER_SEC / t->duration_ns;
	s->query->take(&row, s->query->context);
}

static int compare_places(const struct place *a, const struct place *b)
{
	return COMPARE(a->number, b->number);
}

static void give_rows(struct series *s)
{
	HASH_SORT(s->places, compare_places);
	for (const struct place *place = s->places; place; place = place->hh.next) {
		for (const struct tally *t = place->tallies; t; t = t->hh.next)
			give_tally(s, place, t);
		json_object_object_foreach(s->metrics, name, metric)
			give_metric(s, place, name, metric);
	}
	clear_places(s);
}

static struct place *get_place(struct series *s, int number)
{
	struct place *place;

	HASH_FIND_INT(s->places, &number, place);
	if (place || !(place = calloc(1, sizeof(*place))))
		return place;
	place->number = number;
	HASH_ADD_INT(s->places, number, place);
	if (HASH_ADD_FAILED(place))
		free(take_ptr(place));
	return place;
}

static struct tally *get_tally(struct place *place, const char *name, struct json_object *measure)
{
	size_t length = strlen(name);
	struct tally *tally;

	HASH_FIND(hh, place->tallies, name, length, tally);
	if (tally || !(tally = calloc(1, sizeof(*tally) + length + 1)))
		return tally;
	memcpy(tally->name, name, length + 1);
	HASH_ADD(hh, place->tallies, name, length, tally);
	if (HASH_ADD_FAILED(tally))
		free(take_ptr(tally));
	else
		tally->measure = json_object_get(measure);
	return tally;
}

static void tally_add(struct tally *t, uint64_t time_ns, uint64_t value,
		      const struct counter_detail *detail)
{
	if (t->latest_ns != time_ns) {
		t->latest_ns = time_ns;
		t->duration_ns += detail->interval_ns;
		if (json_get_bool(t->measure, "snapshot"))
			t->sum = 0;
	}
	t->sum += value;
	t->interval_ns += detail->interval_ns;
	t->counted_ns += detail->counted_ns;
	t->missed_ns += detail->counted_ns ? 0 : detail->interval_ns;
}

static int add_sample(struct series *s, struct decoded_record *sample, uint64_t time_ns)
{
	struct json_object *events = json_get(s->description, "events", json_type_object);
	struct json_object *measure = json_get(events, sample->event->name, json_type_object);
	enum counter_place by = s->query->by;
	struct counter_detail detail;
	struct place *place;
	struct tally *tally;

	cursor_copy(&sample->raw, &detail.socket, sizeof(detail) - sizeof(detail.size));
	if (!measure || sample->raw.overrun)
		return 0;
	if (time_ns != s->time_ns && !s->query->total)
		give_rows(s);
	s->time_ns = time_ns;
	s->has_counts = true;
	place = get_place(s, by == COUNTER_BY_SOCKET ? detail.socket :
			     by == COUNTER_BY_CPU    ? sample->cpu :
						       -1);
	tally = place ? get_tally(place, sample->event->name, measure) : NULL;
	if (!tally)
		return -ENOMEM;
	tally_add(tally, time_ns, sample->period, &detail);
	return 0;
}

/* Returns 1 if the file has counts. */
static int read_description(struct series *s, struct perfdata_input *input, struct error *err)
{
	_cleanup_(buffer_done) struct buffer text = {};
	int r = perfdata_input_feature(input, PERFDATA_FEATURE_COUNTERS, &text, err);
	struct json_object *metrics;

	if (r <= 0)
		return r == -ENOMEM ? r : 0;
	json_object_put(take_ptr(s->description));
	if (json_parse(text.data, text.size, &s->description) == -ENOMEM)
		return error_oom(err);
	metrics = json_get(s->description, "metrics", json_type_array);
	for (size_t i = 0; i < json_length(metrics); i++) {
		struct json_object *metric = json_object_array_get_idx(metrics, i);

		json_set(s->metrics, json_get_text(metric, "name") ?: "", json_object_get(metric));
	}
	return 1;
}

static int scan_file(struct series *s, struct scan *scan, struct perfdata_input *input,
		     struct error *err)
{
	struct decoded_record record;
	uint64_t time_ns;
	int r;

	if (s->host != scan_host(scan))
		give_rows(s);
	s->host = scan_host(scan);
	r = read_description(s, input, err);
	while (r > 0 && (r = scan_next_record(scan, &record, &time_ns, err)) > 0)
		if (record.header->type == PERF_RECORD_SAMPLE && record.event &&
		    recorded_event_is_counter(record.event) && add_sample(s, &record, time_ns) < 0)
			return error_oom(err);
	return r;
}

int counter_series_scan(struct scan *scan, const struct counter_query *query, struct error *err)
{
	_cleanup_(series_done) struct series s = { query, .metrics = json_object_new_object() };
	struct perfdata_input *input;
	int r = s.metrics ? 0 : error_oom(err);

	while (r == 0 && (r = scan_next_file(scan, &input, err)) > 0)
		r = scan_file(&s, scan, input, err);
	if (r < 0)
		return r;
	if (!s.has_counts) {
		error_say(err, -ENODATA, "the selection holds no counts");
		error_remedy(err, "record with --count EVENTS or --metric NAME");
		return -ENODATA;
	}
	give_rows(&s);
	return 0;
}
