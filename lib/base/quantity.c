/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/macros.h"

struct unit {
	const char *names; /* each between two spaces */
	uint64_t factor;
};

/* The first unit of each table is that of a bare number. */
static const struct unit count_units[] = {
	{ "  hz ", 1 }, { " k khz ", 1000 }, { " m ", 1000000 }, { " g ", 1000000000 }, {},
};

static const struct unit size_units[] = {
	{ "  b byte bytes ", 1 },	{ " k kb ki kib ", KIB },
	{ " m mb mi mib ", MIB },	{ " g gb gi gib ", GIB },
	{ " t tb ti tib ", GIB << 10 }, { " p pb pi pib ", GIB << 20 },
	{ " e eb ei eib ", GIB << 30 }, {},
};

static const struct unit duration_units[] = {
	{ "  s sec secs second seconds ", NS_PER_SEC },
	{ " ns nsec ", 1 },
	{ " us usec ", NS_PER_US },
	{ " ms msec ", NS_PER_MS },
	{ " m min mins minute minutes ", NS_PER_MIN },
	{ " h hr hrs hour hours ", NS_PER_HOUR },
	{ " d day days ", NS_PER_DAY },
	{ " w week weeks ", 7 * NS_PER_DAY },
	{},
};

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

static bool is_listed(const char *names, const char *word, size_t length)
{
	char padded[16];

	if (length + 3 > sizeof(padded))
		return false;
	snprintf(padded, sizeof(padded), " %.*s ", (int)length, word);
	return strcasestr(names, padded);
}

/* Reads one "NUMBER [UNIT]" and moves *text past it. */
static int parse_term(const char **text, const struct unit *unit, uint64_t *ret)
{
	const char *p = skip_blanks(*text);
	uint64_t whole = 0, fraction = 0, scale = 1;
	size_t length = 0;

	if (!isdigit((unsigned char)p[*p == '.']))
		return -EINVAL;
	for (; isdigit((unsigned char)*p); p++)
		if (__builtin_mul_overflow(whole, 10, &whole) ||
		    __builtin_add_overflow(whole, *p - '0', &whole))
			return -ERANGE;
	if (*p == '.')
		for (p++; isdigit((unsigned char)*p); p++)
			if (scale < NS_PER_SEC) {
				fraction = fraction * 10 + (*p - '0');
				scale *= 10;
			}

	p = skip_blanks(p);
	while (isalpha((unsigned char)p[length]))
		length++;
	while (unit->names && !is_listed(unit->names, p, length))
		unit++;
	*text = skip_blanks(p + length);
	/* A bare number must be the last term, and "1.5" of the smallest unit means nothing. */
	if (!unit->names || (length == 0 && **text) || (unit->factor == 1 && fraction))
		return -EINVAL;

	fraction = unit->factor / scale * fraction + unit->factor % scale * fraction / scale;
	if (__builtin_mul_overflow(whole, unit->factor, &whole) ||
	    __builtin_add_overflow(whole, fraction, &whole))
		return -ERANGE;
	*ret = whole;
	return 0;
}

static int parse_one_term(const char *text, const struct unit *units, uint64_t *ret)
{
	uint64_t value;
	int r = parse_term(&text, units, &value);

	if (r < 0)
		return r;
	if (*text)
		return -EINVAL;
	*ret = value;
	return 0;
}

int parse_count(const char *text, uint64_t *ret)
{
	return parse_one_term(text, count_units, ret);
}

int parse_size(const char *text, uint64_t *ret_bytes)
{
	return parse_one_term(text, size_units, ret_bytes);
}

int parse_duration(const char *text, uint64_t *ret_ns)
{
	uint64_t total = 0;

	do {
		uint64_t term;
		int r = parse_term(&text, duration_units, &term);

		if (r < 0)
			return r;
		if (__builtin_add_overflow(total, term, &total))
			return -ERANGE;
	} while (*text);
	*ret_ns = total;
	return 0;
}

int parse_bool(const char *text, bool *ret)
{
	const char *word = skip_blanks(text);
	size_t length = strcspn(word, " \t\r\n");
	bool yes = is_listed(" yes y true on 1 ", word, length);

	if (*skip_blanks(word + length) || !(yes || is_listed(" no n false off 0 ", word, length)))
		return -EINVAL;
	*ret = yes;
	return 0;
}

struct formatted format_size(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	struct formatted out;
	double value = (double)bytes;
	size_t i = 0;

	for (; value >= 1024; i++)
		value /= 1024;
	snprintf(out.text, sizeof(out.text), "%.*f %s", i > 0, value, names[i]);
	return out;
}

struct formatted format_duration(uint64_t ns)
{
	static const struct unit steps[] = {
		{ "d", NS_PER_DAY }, { "h", NS_PER_HOUR }, { "min", NS_PER_MIN },
		{ "s", NS_PER_SEC }, { "ms", NS_PER_MS },  { "us", NS_PER_US },
		{ "ns", 1 },
	};
	const struct unit *step = steps;
	struct formatted out = { "0s" };
	unsigned whole, rest;

	if (ns == 0)
		return out;
	while (ns < step->factor)
		step++;
	if (step->factor <= NS_PER_SEC) {
		unsigned tenths = ns * 10 / step->factor;

		snprintf(out.text, sizeof(out.text), "%.4g%s", tenths / 10.0, step->names);
		return out;
	}

	whole = ns / step->factor;
	rest = ns % step->factor / step[1].factor;
	if (rest)
		snprintf(out.text, sizeof(out.text), "%u%s %u%s", whole, step->names, rest,
			 step[1].names);
	else
		snprintf(out.text, sizeof(out.text), "%u%s", whole, step->names);
	return out;
}

struct formatted format_local_time(uint64_t wall_ns)
{
	time_t seconds = wall_ns / NS_PER_SEC;
	struct formatted out;
	struct tm tm;

	strftime(out.text, sizeof(out.text), "%F %T", localtime_r(&seconds, &tm));
	return out;
}

struct formatted format_iso_time(uint64_t wall_ns)
{
	time_t seconds = wall_ns / NS_PER_SEC;
	struct formatted out;
	struct tm tm;
	size_t length = strftime(out.text, sizeof(out.text), "%FT%T", gmtime_r(&seconds, &tm));

	snprintf(out.text + length, sizeof(out.text) - length, ".%03" PRIu64 "Z",
		 wall_ns % NS_PER_SEC / NS_PER_MS);
	return out;
}
