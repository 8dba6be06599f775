/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "event/terms.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "event/generic.h"
#include "event/nearest.h"
#include "event/pmu.h"

#define BLANKS " \t\r\n"

struct term {
	const char *start;
	char key[EVENT_NAME_MAX];
	char value[EVENT_NAME_MAX]; /* empty if there is none */
};

struct encoding {
	const struct pmu *pmu;
	struct event *event;
	struct terms_outcome *outcome;
	struct error *err;
	uint64_t configs[3]; /* as config= and its kin gave them */
	uint64_t fields[3]; /* the bits that fields add to those */
	const char *user_terms; /* NULL to leave parameters open */
};

static int parse_digits(const char *digits, int base, uint64_t *ret)
{
	uint64_t value;

	if (!*digits ||
	    digits[strspn(digits, base == 16 ? "0123456789abcdefABCDEF" : "0123456789")])
		return -EINVAL;
	errno = 0;
	value = strtoull(digits, NULL, base);
	if (errno)
		return -ERANGE;
	*ret = value;
	return 0;
}

int terms_parse_number(const char *text, uint64_t *ret)
{
	bool hex = strncasecmp(text, "0x", 2) == 0;

	return hex ? parse_digits(text + 2, 16, ret) : parse_digits(text, 10, ret);
}

int terms_parse_raw(const char *text, uint64_t *ret)
{
	if (*text != 'r')
		return -EINVAL;
	return parse_digits(text + (text_after(text, "r0x") ? 3 : 1), 16, ret);
}

/* Copies a word, or what stands in single quotes, and steps over it and the blanks around. */
static int take_word(const char **text, char ret[EVENT_NAME_MAX], struct error *err)
{
	const char *start = *text + strspn(*text, BLANKS);
	bool quoted = *start == '\'';
	size_t length = strcspn(start + quoted, quoted ? "'" : ",=" BLANKS);
	const char *end = start + quoted + length;

	if (length == 0 || (quoted && *end++ != '\''))
		return error_say(err, -EINVAL, "a term or its value is missing");
	if (length >= EVENT_NAME_MAX)
		return error_say(err, -EINVAL, "a term is longer than %d bytes",
				 EVENT_NAME_MAX - 1);
	*(char *)mempcpy(ret, start + quoted, length) = '\0';
	*text = end + strspn(end, BLANKS);
	return 0;
}

/* Returns 1, or 0 at the end. */
static int next_term(const char **text, struct term *term, struct error *err)
{
	int r;

	term->start = *text + strspn(*text, BLANKS);
	term->value[0] = '\0';
	if (!*term->start)
		return 0;
	r = take_word(text, term->key, err);
	if (r == 0 && **text == '=') {
		++*text;
		r = take_word(text, term->value, err);
	}
	if (r < 0)
		return r;
	if (**text && *(*text)++ != ',')
		return error_say(err, -EINVAL, "a comma must follow the term %s", term->key);
	return 1;
}

/* A term without a value means 1. */
static int term_number(const struct term *term, uint64_t *ret, struct error *err)
{
	if (terms_parse_number(term->value[0] ? term->value : "1", ret) < 0)
		return error_say(err, -EINVAL, "%s needs a number of up to 64 bits, not \"%s\"",
				 term->key, term->value);
	return 0;
}

static int set_config(struct encoding *e, const struct term *term)
{
	char digit = term->key[strlen("config")];

	return term_number(term, &e->configs[digit ? digit - '0' : 0], e->err);
}

static int set_name(struct encoding *e, const struct term *term)
{
	if (!term->value[0])
		return error_say(e->err, -EINVAL, "name needs a value");
	memcpy(e->outcome->name, term->value, sizeof(term->value));
	return 0;
}

static int set_rate(struct encoding *e, const struct term *term)
{
	uint64_t value = 0;
	int r = term_number(term, &value, e->err);

	if (r < 0)
		return r;
	if (value == 0 || value > INT64_MAX)
		return error_say(e->err, -ERANGE, "%s must be above 0 and below 2^63", term->key);
	e->event->attr.sample_period = value;
	e->event->attr.freq = text_equal(term->key, "freq");
	return 0;
}

static int set_max_stack(struct encoding *e, const struct term *term)
{
	uint64_t value = 0;
	int r = term_number(term, &value, e->err);

	if (r == 0 && value > UINT16_MAX)
		return error_say(e->err, -ERANGE, "max-stack is at most %d", UINT16_MAX);
	e->event->attr.sample_max_stack = value;
	return r;
}

static int set_call_graph(struct encoding *e, const struct term *term)
{
	const char *mode = text_equal(term->value, "no") ? "none" : term->value;

	if (!text_equal(mode, "fp") && !text_equal(mode, "dwarf") && !text_equal(mode, "none"))
		return error_say(e->err, -EINVAL, "call-graph is fp, dwarf or no, not \"%s\"",
				 mode);
	memcpy(e->event->call_graph, mode, strlen(mode) + 1);
	return 0;
}

static const struct common_term {
	const char *key;
	int (*set)(struct encoding *e, const struct term *term);
	const char *instead; /* for those of perf's terms that have no place here */
} common_terms[] = {
	{ "config", .set = set_config },
	{ "config1", .set = set_config },
	{ "config2", .set = set_config },
	{ "name", .set = set_name },
	{ "period", .set = set_rate },
	{ "freq", .set = set_rate },
	{ "call-graph", .set = set_call_graph },
	{ "max-stack", .set = set_max_stack },
	{ "config3", .instead = "perf 6.1 cannot open a file that has it" },
	{ "stack-size", .instead = "as much of the stack is copied as is in use" },
	{ "time", .instead = "every sample has its time" },
	{ "inherit", .instead = "new threads and children are always followed" },
	{ "no-inherit", .instead = "new threads and children are always followed" },
	{ "overwrite", .instead = "--overwrite applies to the whole recording" },
	{ "no-overwrite", .instead = "--overwrite applies to the whole recording" },
	{ "percore", .instead = "\"perfkeep counters --by cpu\" shows each CPU" },
	{ "branch_type", .instead = "branch stacks are not recorded" },
	{ "aux-output", .instead = "hardware traces are not recorded" },
	{ "aux-sample-size", .instead = "hardware traces are not recorded" },
};

static int refuse_unknown(struct encoding *e, const struct term *term)
{
	struct nearest nearest = { .wanted = term->key };
	const struct pmu *pmu = e->pmu;

	for (size_t i = 0; pmu && i < pmu->n_fields; i++)
		nearest_offer(&nearest, pmu->fields[i].name);
	for (size_t i = 0; pmu && !term->value[0] && i < pmu->n_aliases; i++)
		nearest_offer(&nearest, pmu->aliases[i].name);
	for (size_t i = 0; common_terms[i].set; i++)
		nearest_offer(&nearest, common_terms[i].key);
	memcpy(e->outcome->unknown, term->key, sizeof(term->key));
	error_say(e->err, -ENOENT, "%s has no %s \"%s\"", pmu ? pmu->name : "this event",
		  pmu && !term->value[0] ? "event or term" : "term", term->key);
	nearest_suggest(&nearest, e->err);
	return -ENOENT;
}

/* An alias leaves a field to the user by giving it the value "?". */
static int check_parameter(struct encoding *e, const struct term *parameter)
{
	const char *text = e->user_terms;
	struct term term;

	if (!text)
		return 0;
	while (next_term(&text, &term, NULL) > 0)
		if (text_equal(term.key, parameter->key))
			return 0;
	return error_say(e->err, -EINVAL, "%s needs a value for %s", e->outcome->alias->name,
			 parameter->key);
}

static int apply_setting(struct encoding *e, const struct term *term)
{
	const struct pmu_field *field = e->pmu ? pmu_find_field(e->pmu, term->key) : NULL;
	uint64_t value = 0;
	int r;

	for (size_t i = 0; !field && i < ARRAY_SIZE(common_terms); i++) {
		const struct common_term *common = &common_terms[i];

		if (!text_equal(common->key, term->key))
			continue;
		if (common->set)
			return common->set(e, term);
		return error_say(e->err, -EOPNOTSUPP, "the term %s is not supported: %s", term->key,
				 common->instead);
	}
	if (!field)
		return refuse_unknown(e, term);
	r = term_number(term, &value, e->err);
	return r < 0 ? r : pmu_field_set(field, value, e->fields, e->err);
}

static int apply_alias(struct encoding *e, const struct pmu_alias *alias)
{
	const char *text = alias->terms;
	struct term term;
	int r;

	if (e->outcome->alias)
		return error_say(e->err, -EINVAL, "%s and %s are two events",
				 e->outcome->alias->name, alias->name);
	e->outcome->alias = alias;
	e->event->measure = alias->measure;
	while ((r = next_term(&text, &term, e->err)) > 0) {
		r = text_equal(term.value, "?") ? check_parameter(e, &term) :
						  apply_setting(e, &term);
		if (r < 0)
			return r;
	}
	for (unsigned i = 0; i < e->pmu->rules.n_general; i++)
		if (!alias->counters || alias->counters >> i & 1)
			e->fields[0] |= e->pmu->rules.selectors[i];
	return r;
}

static int apply_term(struct encoding *e, const struct term *term)
{
	/* perf takes "event=NAME" for "NAME". */
	bool named = text_equal(term->key, "event") && isalpha((unsigned char)term->value[0]);
	const char *name = named ? term->value : term->key;
	const struct pmu_alias *alias;
	struct generic_event generic;

	if (!e->pmu || (!named && (term->value[0] || pmu_find_field(e->pmu, name))))
		return apply_setting(e, term);
	alias = pmu_find_alias(e->pmu, name, NULL);
	if (alias)
		return apply_alias(e, alias);
	if (e->pmu->core && generic_event_find(name, &generic) &&
	    generic.type != PERF_TYPE_SOFTWARE) {
		e->event->attr.type = generic.type;
		e->configs[0] = generic.config;
		return 0;
	}
	return terms_parse_raw(name, &e->configs[0]) == 0 ? 0 : apply_setting(e, term);
}

int terms_apply(const struct pmu *pmu, const struct pmu_alias *alias, const char *terms,
		struct event *event, struct terms_outcome *outcome, struct error *err)
{
	struct perf_event_attr *attr = &event->attr;
	struct encoding e = {
		.pmu = pmu,
		.event = event,
		.outcome = outcome,
		.err = err,
		.configs = { attr->config, attr->config1, attr->config2 },
		.user_terms = terms,
	};
	struct term term = {};
	int r;

	*outcome = (struct terms_outcome){};
	r = alias ? apply_alias(&e, alias) : 0;
	while (r >= 0 && (r = next_term(&terms, &term, err)) > 0)
		r = apply_term(&e, &term);
	if (r < 0) {
		outcome->fault = term.start;
		return r;
	}
	attr->config = e.configs[0] | e.fields[0];
	attr->config1 = e.configs[1] | e.fields[1];
	attr->config2 = e.configs[2] | e.fields[2];
	return 0;
}

int terms_alias_config(const struct pmu *pmu, const struct pmu_alias *alias, uint64_t *ret,
		       struct error *err)
{
	struct terms_outcome outcome = {};
	struct event event = {};
	struct encoding e = { .pmu = pmu, .event = &event, .outcome = &outcome, .err = err };
	int r = apply_alias(&e, alias);

	if (r == 0)
		*ret = e.configs[0] | e.fields[0];
	return r;
}
