/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* section.h: the checked keys of one section of the configuration. Any thread may read them. */
#pragma once

#include "config_file.h"
#include "store/layout.h"

struct export_key {
	const char *key;
	const char *where; /* types of destination, or "metrics"; NULL for every type */
	int (*check)(const char *value, struct error *err); /* NULL for any text */
	const char *fallback;
	bool repeats;
};

struct setting {
	const struct export_key *key;
	char *value;
	struct config_place place;
};

/* [export NAME], or [metrics]. */
struct section {
	char name[SESSION_NAME_MAX + 1];
	const struct destination_type *type; /* NULL for [metrics] */
	const struct export_key *keys; /* all that there are, for their defaults */
	struct config_place place; /* of its first heading; the path is NULL if there is none */
	struct setting *settings; /* those that no later line has replaced */
	size_t count, capacity;
};

/* The value of one of its keys, or else its default, which may be NULL. */
const char *section_text(const struct section *section, const char *key);
bool section_flag(const struct section *section, const char *key);
uint64_t section_bytes(const struct section *section, const char *key);
uint64_t section_duration_ns(const struct section *section, const char *key);
/* The values of a key that repeats. NULL past the last. */
const char *section_item(const struct section *section, const char *key, size_t index);
