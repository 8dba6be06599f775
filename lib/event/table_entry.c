/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/table_entry.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "event/host.h"
#include "event/terms.h"

/* Bounds the search for names that are already taken. perf's largest unit has about 3,000. */
#define ALIASES_MAX 8192

struct application {
	struct json_object *entry;
	bool overrides;
	struct error *err;
};

/* perf's keys for the parts of an event's code, and the fields that they set. */
static const struct {
	const char *key, *field;
} code_keys[] = {
	{ "EventCode", "event" },
	{ "ConfigCode", "config" },
	{ "UMask", "umask" },
	{ "CounterMask", "cmask" },
	{ "Invert", "inv" },
	{ "EdgeDetect", "edge" },
	{ "AnyThread", "any" },
	{ "PortMask", "ch_mask" },
	{ "FCMask", "fc_mask" },
	{ "MSRValue", "config1" },
	{ "RdWrMask", "rdwrmask" },
	{ "SliceId", "sliceid" },
	{ "ThreadMask", "threadmask" },
	{ "EnAllCores", "enallcores" },
	{ "EnAllSlices", "enallslices" },
};

/* A number or a string that holds one. Of a list such as "0xB7, 0xBB" perf takes the first. */
static int read_number(struct json_object *value, const char *key, uint64_t *ret, struct error *err)
{
	const char *text = value ? json_object_get_string(value) : "0";
	char first[32];

	if (!text)
		return error_oom(err);
	text += strspn(text, " ");
	snprintf(first, sizeof(first), "%.*s", (int)strcspn(text, ", "), text);
	if (terms_parse_number(first, ret) < 0)
		return error_say(err, -EINVAL, "%s must be a number, not \"%s\"", key, text);
	return 0;
}

static int get_number(const struct application *a, const char *key, uint64_t *ret)
{
	return read_number(json_object_object_get(a->entry, key), key, ret, a->err);
}

struct event_measure table_entry_measure(struct json_object *entry)
{
	const char *text = json_get_text(entry, "ScaleUnit") ?: "";
	struct event_measure measure = {};
	char *unit;

	measure.scale = strtod(text, &unit);
	if (unit == text)
		measure.scale = 1;
	snprintf(measure.unit, sizeof(measure.unit), "%s", unit + strspn(unit, " "));
	return measure;
}

static bool has_code(struct json_object *entry)
{
	return json_object_object_get(entry, "EventCode") ||
	       json_object_object_get(entry, "ConfigCode") ||
	       json_object_object_get(entry, "UMask");
}

static int format_terms(const struct application *a, char *terms, size_t size)
{
	const char *filter = json_get_text(a->entry, "Filter");
	uint64_t extension = 0;
	size_t length = 0;
	int r = get_number(a, "ExtSel", &extension);

	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(code_keys); i++) {
		uint64_t value = 0;

		r = get_number(a, code_keys[i].key, &value);
		if (text_equal(code_keys[i].field, "event"))
			value |= extension << 8;
		if (value)
			length += snprintf(terms + length, size - length, "%s=%#" PRIx64 ",",
					   code_keys[i].field, value);
	}
	/* Older tables of Intel's put prose there. */
	snprintf(terms + length, size - length, "%s", filter && strchr(filter, '=') ? filter : "");
	return r;
}

/* "0,1". Anything else, such as "Fixed counter 1", is left to the kernel. */
static uint32_t read_counters(struct json_object *entry)
{
	struct cpu_list list = {};

	cpu_list_parse(json_object_get_string(json_object_object_get(entry, "Counter")) ?: "",
		       &list);
	return (uint32_t)list.bits[0];
}

static int apply_event(const struct application *a, struct pmu *pmu)
{
	char terms[1024];
	struct pmu_alias alias = {
		.name = (char *)json_get_text(a->entry, "EventName"),
		.terms = terms,
		.description = (char *)json_get_text(a->entry, "BriefDescription"),
		.counters = read_counters(a->entry),
		.measure = table_entry_measure(a->entry),
	};
	const struct pmu_alias *known = pmu_find_alias(pmu, alias.name, NULL);
	int r = format_terms(a, terms, sizeof(terms));

	if (r < 0)
		return r;
	if (pmu->n_aliases >= ALIASES_MAX)
		return error_say(a->err, -E2BIG, "%s has more than %d events", pmu->name,
				 ALIASES_MAX);
	/* On separate counters, one name can stand for two codes. */
	if (known && known->counters && alias.counters && !(known->counters & alias.counters))
		known = NULL;
	/* The running driver knows best, unless the operator says otherwise. */
	if (known && !a->overrides) {
		alias.terms = known->terms;
		alias.measure = known->measure;
	}
	r = known ? pmu_replace_alias(pmu, known, &alias) : pmu_add_alias(pmu, &alias);
	return r < 0 ? error_oom(a->err) : 0;
}

/* Leaves ret as it is if the entry has no such array. */
static int read_numbers(const struct application *a, const char *key, uint64_t *ret, size_t max,
			unsigned *ret_count)
{
	struct json_object *array = json_get(a->entry, key, json_type_array);
	int r = 0;

	if (json_length(array) > max)
		return error_say(a->err, -E2BIG, "%s has more than %zu members", key, max);
	for (size_t i = 0; r == 0 && i < json_length(array); i++)
		r = read_number(json_object_array_get_idx(array, i), key, &ret[i], a->err);
	if (array)
		*ret_count = json_length(array);
	return r;
}

static int add_missing_fields(const struct application *a, struct pmu *pmu)
{
	struct json_object *formats = json_get(a->entry, "Format", json_type_object);

	if (!formats)
		return 0;
	json_object_object_foreach(formats, name, format)
		if (!pmu_find_field(pmu, name) &&
		    pmu_add_field(pmu, name, json_object_get_string(format) ?: "") < 0)
			return error_oom(a->err);
	return 0;
}

/* Several entries may describe one unit, each adding to the last. */
static int apply_unit(const struct application *a, struct pmu *pmu)
{
	struct json_object *entry = a->entry;
	struct pmu_rules *rules = &pmu->rules;
	uint64_t n_general = 0;
	int r = get_number(a, "Counters", &n_general);

	if (r == 0 && n_general > PMU_GENERAL_MAX)
		return error_say(a->err, -ERANGE, "Counters is at most %d", PMU_GENERAL_MAX);
	rules->n_general = n_general ?: rules->n_general;
	rules->fixed_only |= json_get_bool(entry, "FixedOnly");
	rules->shared_modes |= json_get_bool(entry, "SharedModes");
	rules->one_group |= json_get_bool(entry, "OneGroup");
	rules->never_offered |= json_get_bool(entry, "NoDriver");
	rules->complete |= json_get_bool(entry, "Complete");
	rules->description = json_get_text(entry, "BriefDescription") ?: rules->description;
	rules->if_absent = json_get_text(entry, "IfAbsent") ?: rules->if_absent;
	rules->miscounted = json_get(entry, "Miscounted", json_type_object) ?: rules->miscounted;
	if (r == 0)
		r = read_numbers(a, "FixedCounters", rules->fixed, PMU_FIXED_MAX, &rules->n_fixed);
	if (r == 0)
		r = read_numbers(a, "CounterSelectors", rules->selectors, PMU_GENERAL_MAX,
				 &rules->n_general);
	return r < 0 ? r : add_missing_fields(a, pmu);
}

/* So that it can be listed, and its absence explained. */
static int add_absent(struct event_host *host, const struct application *a, const char *name)
{
	struct pmu *pmu = event_host_add_pmu(host);

	if (!pmu || !(pmu->name = strdup(name)))
		return error_oom(a->err);
	pmu->absent = true;
	pmu->core = text_equal(name, "cpu");
	pmu->uncore = !pmu->core;
	return apply_unit(a, pmu);
}

static int apply_to_unit(struct event_host *host, const struct application *a, const char *unit)
{
	bool is_event = json_get_text(a->entry, "EventName"), found = false;
	int r = 0;

	for (size_t i = 0; r == 0 && i < host->n_pmus; i++) {
		struct pmu *pmu = &host->pmus[i];

		if (!pmu_matches(pmu, unit))
			continue;
		found = true;
		r = is_event ? apply_event(a, pmu) : apply_unit(a, pmu);
	}
	if (found || strpbrk(unit, "*?["))
		return r;
	r = add_absent(host, a, unit);
	return r == 0 && is_event ? apply_event(a, &host->pmus[host->n_pmus - 1]) : r;
}

/* Without this, an event whose name is missing would pass for a description of its unit. */
static int check_event_name(struct json_object *entry, struct error *err)
{
	const char *name = json_get_text(entry, "EventName");

	if (!name && !has_code(entry))
		return 0;
	if (!name || !*name || strpbrk(name, ",{}/ \t\r\n"))
		return error_say(err, -EINVAL,
				 "an event needs an EventName without blanks or any of ,{}/");
	return has_code(entry) ?
		       0 :
		       error_say(err, -EINVAL, "an event needs an EventCode or a ConfigCode");
}

int table_entry_apply(struct event_host *host, struct json_object *entry, bool overrides,
		      struct error *err)
{
	const struct application a = { .entry = entry, .overrides = overrides, .err = err };
	_cleanup_free_ char *units = strdup(json_get_text(entry, "Unit") ?: "cpu");
	int r = check_event_name(entry, err);

	if (r < 0)
		return r;
	if (!json_get_text(entry, "MetricName") != !json_get_text(entry, "MetricExpr"))
		return error_say(err, -EINVAL, "a metric needs a MetricExpr and a MetricName");
	if (json_get_text(entry, "Model") || json_get_text(entry, "MetricName"))
		return 0;
	if (!json_get_text(entry, "EventName") && !json_get_text(entry, "Unit"))
		return error_say(err, -EINVAL,
				 "it has none of EventName, MetricName, Unit and Model");
	if (!units)
		return error_oom(err);
	for (char *rest = units; r == 0 && rest;)
		r = apply_to_unit(host, &a, strsep(&rest, ";"));
	return r;
}
