/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* daemon_limits.h: the keys of the [daemon] section. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base/quantity.h"

#define LIMIT_OFF UINT64_MAX

struct error;

struct daemon_limits {
	uint64_t max_size_bytes;
	uint64_t max_age_ns;
	uint64_t min_free_bytes; /* 0 when off */
	uint64_t max_pinned_bytes;
	uint64_t cpu_budget_ppm; /* millionths of all the host's CPUs */
};

struct daemon_key {
	const char *key;
	const char *fallback;
	const char *expected;
	int (*parse)(const char *text, uint64_t *ret);
	struct formatted (*format)(uint64_t value);
	uint64_t least, when_off;
	size_t offset;
};

/* Ends with an entry whose key is NULL. */
extern const struct daemon_key daemon_key_table[];

/* Sets the defaults. */
void daemon_limits_init(struct daemon_limits *limits);
/* A "KEY = VALUE" line for each. */
void daemon_limits_print(const struct daemon_limits *limits, FILE *out);
/* An empty value stands for the default. */
int daemon_limits_set(struct daemon_limits *limits, const struct daemon_key *key, const char *value,
		      struct error *err);
