/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* keys.h: the one table of the keys of [export NAME] and [metrics]. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct section;

struct export_key {
	const char *key;
	const char *where; /* types of destination, or "metrics"; NULL for every type */
	int (*check)(const char *value, struct error *err); /* NULL for any text */
	const char *fallback;
	bool repeats;
};

/* However it is spelled. NULL if there is none. */
const struct export_key *export_key_find(const char *typed);
/* Says what may have been meant. Returns -EINVAL. */
int export_key_refuse(const char *typed, struct error *err);
/* where is a type's name, or "metrics", or NULL for any type. */
bool export_key_suits(const struct export_key *key, const char *where);
/* Whether the keys of a destination go together. */
int export_keys_check(const struct section *section, struct error *err);

int check_flag(const char *value, struct error *err);
