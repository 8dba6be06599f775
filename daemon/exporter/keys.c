/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* No message here repeats a value, since that may be a secret in the wrong place. */
#include "keys.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "destination.h"
#include "http_syntax.h"
#include "labels.h"
#include "metrics_server.h"
#include "perfdata/format.h"
#include "profile/selection.h"
#include "s3_bucket.h"

#define PROFILES "otlp pyroscope"

int check_flag(const char *value, struct error *err)
{
	bool flag;

	return parse_bool(value, &flag) < 0 ? error_say(err, -EINVAL, "expected yes or no") : 0;
}

static int check_type(const char *value, struct error *err)
{
	return destination_type_find(value) ?
		       0 :
		       error_say(err, -EINVAL, "expected otlp, pyroscope or s3");
}

static int check_wait(const char *value, struct error *err)
{
	uint64_t ns;

	if (parse_duration(value, &ns) < 0 || ns < NS_PER_MS || ns > NS_PER_DAY)
		return error_say(err, -EINVAL, "expected a time from 1ms to a day, such as 30s");
	return 0;
}

static int check_backfill(const char *value, struct error *err)
{
	uint64_t ns;

	if (!config_key_matches(value, "all") && parse_duration(value, &ns) < 0)
		return error_say(err, -EINVAL, "expected \"all\" or a time, such as 1h");
	return 0;
}

static int check_request_size(const char *value, struct error *err)
{
	uint64_t bytes;

	if (parse_size(value, &bytes) < 0 || bytes < KIB || bytes > 64 * MIB)
		return error_say(err, -EINVAL, "expected a size from 1 KiB to 64 MiB");
	return 0;
}

/* What can match no session would send nothing, and show no backlog. */
static int check_sessions(const char *value, struct error *err)
{
	if (strlen(value) >= sizeof(((struct ledger *)NULL)->sessions))
		return error_say(err, -E2BIG, "past the limit of 1023 bytes");
	for (bool in_brackets = false;; value++) {
		bool is_gap = strchr(LEDGER_SESSION_GAPS, *value);

		if (is_gap ? in_brackets :
			     !isalnum((unsigned char)*value) && !strchr("_.-*?[!]", *value))
			return error_say(
				err, -EINVAL,
				"expected \"all\", or names and patterns as in default web-*");
		if (!*value)
			return 0;
		in_brackets = *value == '[' || (in_brackets && *value != ']');
	}
}

static int check_file(const char *value, struct error *err)
{
	if (*value != '/' && strchr(value, '/'))
		return error_say(err, -EINVAL, "expected a full path, or a credential's name");
	return 0;
}

/* A few names only: a mistyped one would send nothing, and move the cursor on. */
static int check_event(const char *value, struct error *err)
{
	static const char *const names[] = { "all", "cpu-clock", PERFDATA_OFF_CPU_EVENT,
					     SELECTION_WALL_TIME };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_equal(value, names[i]))
			return 0;
	return error_say(err, -EINVAL, "expected all, cpu-clock, offcpu-time or wall-time");
}

static int check_plain_header(const char *value, struct error *err)
{
	if (strcasestr(value, "authorization:"))
		return error_say(err, -EINVAL,
				 "anyone may read this file: use token-file or headers-file");
	return http_check_header(value, err);
}

const struct export_key export_keys[] = {
	{ .key = "type", .check = check_type },
	{ .key = "url", .check = http_check_url },
	{ .key = "enabled", .check = check_flag, .fallback = "yes" },
	{ .key = "sessions", .check = check_sessions, .fallback = "all" },
	{ .key = "backfill", .check = check_backfill },
	{ .key = "host", .check = label_check_value },
	{ .key = "timeout", .check = check_wait, .fallback = "30s" },
	{ .key = "min-backoff", .check = check_wait, .fallback = "1s" },
	{ .key = "max-backoff", .check = check_wait, .fallback = "2min" },

	{ .key = "ca-file", .check = check_file },
	{ .key = "cert-file", .check = check_file },
	{ .key = "key-file", .check = check_file },
	{ .key = "tls-verify", .check = check_flag, .fallback = "yes" },
	{ .key = "proxy", .check = http_check_proxy },
	{ .key = "proxy-user", .check = http_check_value },
	{ .key = "proxy-password-file", .check = check_file },
	{ .key = "header", .check = check_plain_header, .repeats = true },
	{ .key = "headers-file", .check = check_file },

	{ .key = "token-file", .where = PROFILES, .check = check_file },
	{ .key = "user", .where = PROFILES, .check = http_check_value },
	{ .key = "password-file", .where = PROFILES, .check = check_file },
	{ .key = "tenant", .where = PROFILES, .check = http_check_value },
	{ .key = "label", .where = PROFILES, .check = label_check, .repeats = true },
	{ .key = "event", .where = PROFILES, .check = check_event, .fallback = "all" },
	{ .key = "max-request", .where = PROFILES, .check = check_request_size, .fallback = "2M" },

	{ .key = "region", .where = "s3", .check = s3_check_region, .fallback = "us-east-1" },
	{ .key = "access-key", .where = "s3", .check = http_check_value },
	{ .key = "access-key-file", .where = "s3", .check = check_file },
	{ .key = "secret-key-file", .where = "s3", .check = check_file },
	{ .key = "session-token-file", .where = "s3", .check = check_file },

	{ .key = "listen",
	  .where = "metrics",
	  .check = metrics_check_address,
	  .fallback = METRICS_DEFAULT_ADDRESS },
	{},
};

const struct export_key *export_key_find(const char *typed)
{
	for (const struct export_key *known = export_keys; known->key; known++)
		if (config_key_matches(typed, known->key))
			return known;
	return NULL;
}

int export_key_refuse(const char *typed, struct error *err)
{
	const char *nearest = export_keys[0].key;
	char word[40], as_file[sizeof(word) + 8];

	/* What follows a blank is a value that lacks its "=". */
	snprintf(word, sizeof(word), "%.*s", (int)strcspn(typed, " \t"), typed);
	snprintf(as_file, sizeof(as_file), "%s-file", word);
	if (export_key_find(as_file))
		return error_say(err, -EINVAL, "\"%s\" must come from a file: use \"%s = PATH\"",
				 word, export_key_find(as_file)->key);
	if (export_key_find(word))
		return error_say(err, -EINVAL, "expected \"%s = VALUE\"", word);
	for (const struct export_key *known = export_keys; known->key; known++)
		if (text_distance(word, known->key) < text_distance(word, nearest))
			nearest = known->key;
	return error_say(err, -EINVAL, "unknown key \"%s\"; the nearest is \"%s\"", word, nearest);
}

bool export_key_suits(const struct export_key *key, const char *where)
{
	if (!where)
		return !text_equal(key->where, "metrics");
	return key->where ? strstr(key->where, where) != NULL : !text_equal(where, "metrics");
}
