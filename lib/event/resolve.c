/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/resolve.h"

#include <linux/hw_breakpoint.h>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "event/generic.h"
#include "event/host_load.h"
#include "event/modifiers.h"
#include "event/nearest.h"
#include "event/terms.h"
#include "event/tracepoint.h"

struct resolver {
	struct event_host *host;
	const struct event_spec *spec;
	struct event_list *list;
	struct error *err;
	const char *fault;
	char unknown_term[EVENT_NAME_MAX]; /* of the latest candidate */
};

/* One reading of the spec, before its terms and modifiers. */
struct candidate {
	struct perf_event_attr attr;
	const struct pmu *pmu; /* or NULL */
	const struct pmu_alias *alias; /* that the head names, or NULL */
	const char *head; /* for its name; NULL if the head names the PMU */
	bool name_pmu; /* the head alone would not tell it from its fellows */
};

static int format_name(const struct resolver *r, const struct candidate *c, char **ret)
{
	const struct event_spec *spec = r->spec;
	const char *own = spec->modifiers, *group = spec->group_modifiers;
	const char *terms = spec->terms ?: "";

	if (c->pmu && !c->head)
		return asprintf(ret, "%s/%s/%s%s", c->pmu->name, terms, own, group);
	if (c->pmu && c->name_pmu)
		return asprintf(ret, "%s/%s%s%s/%s%s", c->pmu->name, c->head, *terms ? "," : "",
				terms, own, group);
	if (spec->terms)
		return asprintf(ret, "%s/%s/%s%s", c->head, terms, own, group);
	return asprintf(ret, "%s%s%s%s", c->head, *own || *group ? ":" : "", own, group);
}

/* The table's word on a generic event: its code there, or that the kernel gets it wrong. */
static int place_generic(struct resolver *r, const struct pmu *pmu, struct event *event)
{
	struct generic_event generic;

	for (size_t i = 0; generic_event_at(i, &generic); i++) {
		const struct pmu_alias *alias;
		const char *instead;
		uint64_t config;

		if (generic.type != event->attr.type || generic.config != event->attr.config)
			continue;
		instead = json_get_text(pmu->rules.miscounted, generic.name);
		if (instead)
			return error_say(r->err, -EOPNOTSUPP, "for %s on this CPU, Linux counts %s",
					 generic.name, instead);
		alias = pmu_find_alias(pmu, generic.name, NULL);
		if (alias && terms_alias_config(pmu, alias, &config, NULL) == 0)
			event->placement.counters = pmu_counters_for(pmu, alias, config);
	}
	if (event->hybrid)
		event->attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	return 0;
}

static int place(struct resolver *r, const struct pmu *pmu, const struct pmu_alias *alias,
		 struct event *event)
{
	const struct pmu_alias *other = alias ? pmu_find_alias(pmu, alias->name, alias) : NULL;
	struct event_placement *placement = &event->placement;

	event->cpus = pmu->cpus;
	event->uncore = pmu->uncore;
	event->hybrid = pmu->core && event_host_count_cores(r->host) > 1;
	event->pmu_type = pmu->core || pmu->uncore ? pmu->type : 0;
	placement->shared_modes = pmu->rules.shared_modes;
	placement->one_group = pmu->rules.one_group;
	if (generic_is_hardware(event->attr.type))
		return place_generic(r, pmu, event);
	placement->counters = pmu_counters_for(pmu, alias, event->attr.config);
	if (other && terms_alias_config(pmu, other, &placement->other_config, NULL) == 0)
		placement->other_counters = pmu_counters_for(pmu, other, placement->other_config);
	return 0;
}

static int refuse_absent(struct resolver *r, const struct pmu *pmu)
{
	error_say(r->err, -ENODEV, "this CPU has the unit %s, but the kernel does not offer it",
		  pmu->name);
	error_remedy(r->err, "%s", pmu->rules.if_absent ?: "");
	return -ENODEV;
}

static bool counts_nanoseconds(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
						    attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static int add_candidate(struct resolver *r, const struct candidate *c)
{
	struct event event = { .attr = c->attr, .measure.scale = 1 };
	const struct event_spec *spec = r->spec;
	_cleanup_free_ char *name = NULL;
	struct terms_outcome outcome;
	int result;

	if (c->pmu && c->pmu->absent)
		return refuse_absent(r, c->pmu);
	result = terms_apply(c->pmu, c->alias, spec->terms ?: "", &event, &outcome, r->err);
	if (result < 0) {
		r->fault = spec->terms && outcome.fault ? outcome.fault : spec->head;
		memcpy(r->unknown_term, outcome.unknown, sizeof(outcome.unknown));
		return result;
	}
	if (counts_nanoseconds(&event.attr))
		event.measure = (struct event_measure){ .scale = 1e-6, .unit = "msec" };
	event.attr.exclude_guest = event.attr.type < PERF_TYPE_MAX || (c->pmu && c->pmu->core);
	result = modifiers_apply(&event, spec->modifiers, spec->group_modifiers, r->err);
	if (result == 0 && c->pmu)
		result = place(r, c->pmu, outcome.alias, &event);
	if (result < 0)
		return result;

	if (!outcome.name[0] && format_name(r, c, &name) < 0) {
		name = NULL;
		return error_oom(r->err);
	}
	event.name = name ?: outcome.name;
	return event_list_add(r->list, &event, r->err);
}

/* The add_*() functions below return 1 if the spec is of their kind, and 0 if it is not. */
static int added(int result)
{
	return result < 0 ? result : 1;
}

/* A hybrid CPU gets one event for each kind of core. */
static int add_on_cores(struct resolver *r, uint32_t type, uint64_t config)
{
	struct candidate c = { .attr = { .type = type, .config = config }, .head = r->spec->head };
	int result = event_host_load(r->host, r->err);

	c.name_pmu = event_host_count_cores(r->host) > 1;
	for (size_t i = 0; result == 0 && i < r->host->n_pmus; i++) {
		if (!r->host->pmus[i].core)
			continue;
		c.pmu = &r->host->pmus[i];
		if (type == PERF_TYPE_RAW && c.name_pmu)
			c.attr.type = c.pmu->type;
		result = add_candidate(r, &c);
	}
	/* Without a core PMU it is for the kernel to refuse. */
	return added(result == 0 && !c.pmu ? add_candidate(r, &c) : result);
}

static int add_plain(struct resolver *r, const struct perf_event_attr *attr)
{
	return added(add_candidate(r, &(struct candidate){ .attr = *attr, .head = r->spec->head }));
}

static int add_generic(struct resolver *r)
{
	struct generic_event g;

	if (terms_parse_raw(r->spec->head, &g.config) == 0)
		return add_on_cores(r, PERF_TYPE_RAW, g.config);
	if (!generic_event_find(r->spec->head, &g))
		return 0;
	if (g.type != PERF_TYPE_SOFTWARE)
		return add_on_cores(r, g.type, g.config);
	return add_plain(r, &(struct perf_event_attr){ .type = g.type, .config = g.config });
}

/* Cuts the next part off text, at one of the separators. */
static int take_number(const char **text, const char *separators, uint64_t *ret)
{
	size_t length = strcspn(*text, separators);
	char digits[32];

	if (length >= sizeof(digits))
		return -ERANGE;
	*(char *)mempcpy(digits, *text, length) = '\0';
	if (terms_parse_number(digits, ret) < 0)
		return -EINVAL;
	*text += length;
	return 0;
}

/* TYPE:CONFIG */
static int add_numeric(struct resolver *r)
{
	const char *text = r->spec->head;
	uint64_t type, config;

	if (take_number(&text, ":", &type) < 0 || type > UINT32_MAX || *text++ != ':' ||
	    take_number(&text, "", &config) < 0)
		return 0;
	return add_plain(r, &(struct perf_event_attr){ .type = type, .config = config });
}

static int parse_access(const char **text, uint32_t *ret)
{
	static const char letters[] = "rwx"; /* in the order of the HW_BREAKPOINT_* bits */
	uint32_t access = 0;

	for (; **text; ++*text) {
		const char *letter = strchr(letters, **text);

		if (!letter || access >> (letter - letters) & 1)
			return -EINVAL;
		access |= 1U << (letter - letters);
	}
	*ret = access;
	return access ? 0 : -EINVAL;
}

/* mem:ADDRESS[/LENGTH][:ACCESS] */
static int add_breakpoint(struct resolver *r)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_BREAKPOINT };
	const char *text = text_after(r->spec->head, "mem:");
	uint32_t access = HW_BREAKPOINT_RW;
	uint64_t address, length = 0;
	int result;

	if (!text)
		return 0;
	result = take_number(&text, "/:", &address);
	if (result == 0 && *text == '/') {
		text++;
		result = take_number(&text, ":", &length);
	}
	if (result == 0 && *text++ == ':')
		result = parse_access(&text, &access);
	if (result < 0) {
		r->fault = text;
		return error_say(r->err, result, "a breakpoint is mem:ADDRESS[/LENGTH][:rwx]");
	}
	attr.bp_type = access;
	attr.bp_addr = address;
	attr.bp_len = length ?: access == HW_BREAKPOINT_X ? sizeof(long) : HW_BREAKPOINT_LEN_4;
	return add_plain(r, &attr);
}

static bool means_pmu(const struct event_host *host, const struct pmu *pmu, const char *pattern)
{
	/* A whole name means no other, so that "uncore" is not all of "uncore_*". */
	for (size_t i = 0; i < host->n_pmus; i++)
		if (text_equal(host->pmus[i].name, pattern))
			return pmu == &host->pmus[i];
	/* An absent unit stands for all its instances. */
	return pmu_matches(pmu, pattern) || (pmu->absent && pmu_name_matches(pattern, pmu->name));
}

/* Of the PMUs that a pattern means, those that are absent or lack the event are passed over. */
static int add_on_pmus(struct resolver *r)
{
	size_t before = r->list->count;
	int result = 0;

	for (size_t i = 0; i < r->host->n_pmus; i++) {
		const struct pmu *pmu = &r->host->pmus[i];

		if (!means_pmu(r->host, pmu, r->spec->head))
			continue;
		r->unknown_term[0] = '\0';
		result =
			add_candidate(r, &(struct candidate){ .attr.type = pmu->type, .pmu = pmu });
		if (result < 0 && !r->unknown_term[0] && !pmu->absent)
			return result;
	}
	return r->list->count > before ? 1 : result;
}

static int add_pmu_terms(struct resolver *r)
{
	int result;

	if (!r->spec->terms || strchr(r->spec->head, ':'))
		return 0;
	result = event_host_load(r->host, r->err) ?: add_on_pmus(r);
	if (result < 0 && r->unknown_term[0] &&
	    event_host_import(r->host, r->unknown_term, NULL) > 0)
		result = add_on_pmus(r);
	return result;
}

static int add_aliases(struct resolver *r)
{
	bool hybrid = event_host_count_cores(r->host) > 1;
	int result = 0;

	for (size_t i = 0; result >= 0 && i < r->host->n_pmus; i++) {
		const struct pmu *pmu = &r->host->pmus[i];
		struct candidate c = {
			.attr.type = pmu->type,
			.pmu = pmu,
			.alias = pmu_find_alias(pmu, r->spec->head, NULL),
			.head = r->spec->head,
			.name_pmu = pmu->uncore || (pmu->core && hybrid),
		};

		if (c.alias)
			result = added(add_candidate(r, &c));
	}
	return result;
}

static int add_named(struct resolver *r)
{
	return strchr(r->spec->head, ':') ? 0 : event_host_load(r->host, r->err) ?: add_aliases(r);
}

static int add_from_libpfm(struct resolver *r)
{
	int result = event_host_load(r->host, r->err);

	if (result == 0)
		result = event_host_import(r->host, r->spec->head, r->err);
	return result <= 0 ? result : add_aliases(r);
}

static int add_tracepoint(const char *name, uint64_t id, void *context)
{
	struct candidate c = { .attr = { .type = PERF_TYPE_TRACEPOINT, .config = id },
			       .head = name };

	return add_candidate(context, &c);
}

static int add_tracepoints(struct resolver *r)
{
	size_t before = r->list->count;
	int result;

	if (!strchr(r->spec->head, ':'))
		return 0;
	result = tracepoint_foreach(r->host, r->spec->head, add_tracepoint, r, r->err);
	/* libpfm4's names have colons too, and need no access to tracefs. */
	if (result == -EACCES)
		return add_from_libpfm(r) ?: result;
	return result < 0 ? result : r->list->count > before;
}

static int offer_tracepoint(const char *name, _unused_ uint64_t id, void *nearest)
{
	nearest_offer(nearest, name);
	return 0;
}

static int refuse_unknown(struct resolver *r)
{
	const char *head = r->spec->head;
	struct nearest nearest = { .wanted = head };
	struct generic_event generic;

	event_host_import_all(r->host);
	for (size_t i = 0; generic_event_at(i, &generic); i++)
		nearest_offer(&nearest, generic.name);
	nearest_offer(&nearest, "cycles");
	for (size_t i = 0; i < r->host->n_pmus; i++) {
		const struct pmu *pmu = &r->host->pmus[i];

		if (r->spec->terms)
			nearest_offer(&nearest, pmu->name);
		for (size_t j = 0; j < pmu->n_aliases; j++)
			nearest_offer(&nearest, pmu->aliases[j].name);
	}
	if (strpbrk(head, ":_") && !r->host->model)
		tracepoint_foreach(r->host, "*:*", offer_tracepoint, &nearest, NULL);
	error_say(r->err, -ENOENT, "no %s is named \"%s\"",
		  strchr(head, ':') ? "tracepoint" :
		  r->spec->terms    ? "PMU or event" :
				      "event",
		  head);
	nearest_suggest(&nearest, r->err);
	return -ENOENT;
}

int event_resolve(struct event_host *host, const struct event_spec *spec, struct event_list *list,
		  const char **ret_fault, struct error *err)
{
	static int (*const kinds[])(struct resolver *) = {
		add_pmu_terms, add_generic,	add_breakpoint,	 add_numeric,
		add_named,     add_tracepoints, add_from_libpfm, refuse_unknown,
	};
	struct event_spec narrowed = *spec;
	char modifiers[sizeof(MODIFIER_LETTERS "ppu")];
	struct resolver r = { .host = host, .spec = &narrowed, .list = list, .err = err };
	int result = 0;

	if (host->user_only && !strpbrk(spec->modifiers, "ukh") &&
	    !strpbrk(spec->group_modifiers, "ukh")) {
		snprintf(modifiers, sizeof(modifiers), "%su", spec->group_modifiers);
		narrowed.group_modifiers = modifiers;
	}
	for (size_t i = 0; result == 0; i++)
		result = kinds[i](&r);
	*ret_fault = r.fault ?: spec->head;
	return MIN(result, 0);
}
