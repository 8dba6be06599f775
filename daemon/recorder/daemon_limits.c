/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon_limits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/quantity.h"

#define DIGITS "0123456789."

/* Whoever types 7 does not mean seconds, nor minutes by 3M, and would lose the whole store. */
static int parse_age(const char *text, uint64_t *ret_ns)
{
	const char *unit = text + strspn(text, DIGITS " \t");

	return *unit && strcasecmp(unit, "m") != 0 ? parse_duration(text, ret_ns) : -EINVAL;
}

/* Without the sign, 1 might be a percent, a CPU or the whole host. */
static int parse_percent(const char *text, uint64_t *ret_ppm)
{
	char *end;
	double percent = strtod(text, &end);

	if (end != text + strspn(text, DIGITS) || strcmp(end + strspn(end, " "), "%") != 0 ||
	    percent > 100)
		return -EINVAL;
	*ret_ppm = llround(percent * 10000);
	return 0;
}

static struct formatted format_percent(uint64_t ppm)
{
	struct formatted out;

	snprintf(out.text, sizeof(out.text), "%g%%", (double)ppm / 10000);
	return out;
}

#define FIELD(name) offsetof(struct daemon_limits, name)

const struct daemon_key daemon_key_table[] = {
	{ "max-size", "2 GiB", "a size of 64K or more, such as 2 GiB", parse_size, format_size,
	  64 * KIB, LIMIT_OFF, FIELD(max_size_bytes) },
	{ "max-age", "7 days", "a time with its unit (min, h, days or weeks), such as 7 days",
	  parse_age, format_duration, NS_PER_SEC, LIMIT_OFF, FIELD(max_age_ns) },
	{ "min-free", "256 MiB", "a size, such as 1 GiB", parse_size, format_size, 0, 0,
	  FIELD(min_free_bytes) },
	{ "max-pinned", "512 MiB", "a size, such as 512 MiB", parse_size, format_size, 0, LIMIT_OFF,
	  FIELD(max_pinned_bytes) },
	{ "cpu-budget", "1%", "a share of the host from 0.0001% to 100%, such as 0.5%",
	  parse_percent, format_percent, 1, LIMIT_OFF, FIELD(cpu_budget_ppm) },
	{},
};

void daemon_limits_init(struct daemon_limits *limits)
{
	for (const struct daemon_key *key = daemon_key_table; key->key; key++)
		daemon_limits_set(limits, key, "", NULL);
}

void daemon_limits_print(const struct daemon_limits *limits, FILE *out)
{
	for (const struct daemon_key *key = daemon_key_table; key->key; key++) {
		uint64_t number;

		memcpy(&number, (const char *)limits + key->offset, sizeof(number));
		fprintf(out, "%s = %s\n", key->key,
			number == key->when_off ? "off" : key->format(number).text);
	}
}

int daemon_limits_set(struct daemon_limits *limits, const struct daemon_key *key, const char *value,
		      struct error *err)
{
	uint64_t number = key->when_off;

	if (strcasecmp(value, "off") != 0 && strcasecmp(value, "none") != 0 &&
	    (key->parse(*value ? value : key->fallback, &number) < 0 || number < key->least))
		return error_say(err, -EINVAL, "%s \"%.100s\": expected %s, or off", key->key,
				 value, key->expected);
	memcpy((char *)limits + key->offset, &number, sizeof(number));
	return 0;
}
