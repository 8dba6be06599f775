/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/catalog.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "event/formula.h"
#include "event/generic.h"
#include "event/host_load.h"
#include "event/metric.h"
#include "event/table.h"
#include "event/table_entry.h"
#include "event/terms.h"
#include "event/tracepoint.h"

struct catalog {
	struct event_host *host;
	const struct catalog_query *query;
	struct json_object *items;
};

static bool name_is_wanted(const struct catalog *c, const char *name)
{
	const char *pattern = c->query->pattern;

	return !pattern || strcasestr(name, pattern) || fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

/* NULL if it is not wanted, which the JSON builders accept. */
static struct json_object *add_item(struct catalog *c, const char *pmu, const char *name,
				    const char *kind, uint64_t config)
{
	struct json_object *item;
	char hex[24];

	if (!name_is_wanted(c, name) && !name_is_wanted(c, pmu) &&
	    !text_equal(c->query->pattern, kind))
		return NULL;
	item = json_append(c->items, json_object_new_object());
	snprintf(hex, sizeof(hex), "0x%" PRIx64, config);
	json_set_text(item, "pmu", pmu);
	json_set_text(item, "name", name);
	json_set_text(item, "kind", kind);
	json_set_text(item, "config", hex);
	json_set_bool(item, "available", true);
	return item;
}

/* A model's table is listed for a machine that has its drivers. */
static bool is_missing(const struct catalog *c, const struct pmu *pmu)
{
	return pmu->absent && (!c->host->model || pmu->rules.never_offered);
}

static void describe(const struct catalog *c, struct json_object *item, const struct pmu *pmu,
		     const char *description)
{
	if (description)
		json_set_text(item, "description", description);
	if (!is_missing(c, pmu))
		return;
	json_set_bool(item, "available", false);
	json_set_text(item, "why_unavailable", pmu->rules.if_absent ?: "the kernel lacks the unit");
}

static void add_counters(struct json_object *item, uint32_t counters)
{
	struct json_object *array =
		counters ? json_set(item, "counters", json_object_new_array()) : NULL;

	for (int i = 0; i < PMU_GENERAL_MAX + PMU_FIXED_MAX; i++) {
		char name[16];

		snprintf(name, sizeof(name), "%s%d", i < PMU_GENERAL_MAX ? "" : "fixed",
			 i % PMU_GENERAL_MAX);
		if (counters >> i & 1)
			json_append(array, json_new_text(name));
	}
}

static void add_alias(struct catalog *c, const struct pmu *pmu, const struct pmu_alias *alias)
{
	struct json_object *item;
	uint64_t config;

	if (terms_alias_config(pmu, alias, &config, NULL) < 0)
		return;
	item = add_item(c, pmu->name, alias->name,
			pmu->core   ? "core" :
			pmu->uncore ? "uncore" :
				      "other",
			config);
	describe(c, item, pmu, alias->description);
	if (alias->measure.unit[0])
		json_set_text(item, "unit", alias->measure.unit);
	add_counters(item, pmu_counters_for(pmu, alias, config));
}

/* A unit without named events is shown by how to give it a code. */
static void add_unnamed(struct catalog *c, const struct pmu *pmu)
{
	struct json_object *item, *fields;
	char name[EVENT_NAME_MAX];

	snprintf(name, sizeof(name), "%s/config=CODE/", pmu->name);
	item = add_item(c, pmu->name, name, "unit", 0);
	describe(c, item, pmu, pmu->rules.description);
	add_counters(item, pmu_counters_for(pmu, NULL, 0));
	fields = json_set(item, "fields", json_object_new_object());
	for (size_t i = 0; i < pmu->n_fields; i++)
		json_set_text(fields, pmu->fields[i].name, pmu->fields[i].format);

	for (size_t i = 0; i < pmu->rules.n_fixed; i++) {
		uint64_t config = pmu->rules.fixed[i];

		snprintf(name, sizeof(name), "%s/config=%#" PRIx64 "/", pmu->name, config);
		item = add_item(c, pmu->name, name, "uncore", config);
		describe(c, item, pmu, "The fixed counter");
		add_counters(item, pmu_counters_for(pmu, NULL, config));
	}
}

static bool has_alias(const struct event_host *host, const char *name)
{
	for (size_t i = 0; i < host->n_pmus; i++)
		if (pmu_find_alias(&host->pmus[i], name, NULL))
			return true;
	return false;
}

static bool is_offered(const struct catalog *c, const char *name)
{
	_cleanup_(event_list_done) struct event_list list = {};

	if (!c->query->probe)
		return has_alias(c->host, name);
	if (event_list_parse_on(&list, c->host, name, NULL) < 0)
		return false;
	for (const struct event *event = list.events; event < list.events + list.count; event++)
		if (!generic_is_hardware(event->attr.type) || c->query->probe(event))
			return true;
	return false;
}

/* Where a PMU has the name too, its entry says more: it has the code. */
static void add_generic(struct catalog *c)
{
	struct generic_event g;

	for (size_t i = 0; generic_event_at(i, &g); i++) {
		if (g.type == PERF_TYPE_SOFTWARE)
			add_item(c, "software", g.name, "software", g.config);
		else if (!has_alias(c->host, g.name) && is_offered(c, g.name))
			add_item(c, "generic", g.name,
				 g.type == PERF_TYPE_HARDWARE ? "hardware" : "cache", g.config);
	}
}

static int add_tracepoint(const char *name, uint64_t id, void *catalog)
{
	add_item(catalog, "tracepoint", name, "tracepoint", id);
	return 0;
}

int catalog_events(struct event_host *host, const struct catalog_query *query,
		   struct json_object **ret, struct error *err)
{
	_cleanup_json_ struct json_object *items = json_object_new_array();
	struct catalog c = { host, query, items };
	int r = event_host_load(host, err);

	if (r < 0)
		return r;
	event_host_import_all(host);
	if (!host->model)
		add_generic(&c);
	for (const struct pmu *pmu = host->pmus; pmu < host->pmus + host->n_pmus; pmu++) {
		for (size_t i = 0; i < pmu->n_aliases; i++)
			add_alias(&c, pmu, &pmu->aliases[i]);
		if (pmu->n_aliases == 0 && pmu->uncore)
			add_unnamed(&c, pmu);
	}
	if (query->pattern && !host->model)
		r = tracepoint_foreach(host, "*:*", add_tracepoint, &c, err);
	/* Tracepoints are root's to list, which need not spoil another's search. */
	if (r < 0 && json_length(items) == 0)
		return r;
	*ret = take_ptr(items);
	return 0;
}

static int check_operand(const char *name, double *ret, void *catalog)
{
	*ret = 1;
	return text_equal(name, FORMULA_DURATION) || is_offered(catalog, name) ? 0 : -ENOENT;
}

int catalog_metrics(struct event_host *host, const struct catalog_query *query,
		    struct json_object **ret, struct error *err)
{
	_cleanup_json_ struct json_object *items = json_object_new_array(), *definitions = NULL;
	struct catalog c = { host, query, items };
	int r = event_host_load(host, err);

	if (r < 0)
		return r;
	definitions = metric_definitions(host);
	if (!definitions)
		return error_oom(err);
	json_object_object_foreach(definitions, name, definition) {
		const char *formula = json_get_text(definition, "MetricExpr");
		const char *group = json_get_text(definition, "MetricGroup");
		struct json_object *item;
		double unused;

		if ((!name_is_wanted(&c, name) && !table_list_matches(group, query->pattern)) ||
		    formula_evaluate(formula, check_operand, &c, &unused, NULL) < 0)
			continue;
		item = json_append(items, json_object_new_object());
		json_set_text(item, "name", name);
		json_set_text(item, "group", group);
		json_set_text(item, "formula", formula);
		json_set_text(item, "unit", table_entry_measure(definition).unit);
		json_set_text(item, "description", json_get_text(definition, "BriefDescription"));
	}
	*ret = take_ptr(items);
	return 0;
}
