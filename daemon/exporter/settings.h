/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* settings.h: the exporter's sections of the configuration. Once loaded, any thread may read them.
 */
#pragma once

#include <stdio.h>

#include "config_file.h"
#include "keys.h"
#include "store/layout.h"

#define MAX_DESTINATIONS 16

struct setting {
	const struct export_key *key;
	char *value;
	struct config_place place;
};

/* [export NAME], or [metrics]. */
struct section {
	char name[SESSION_NAME_MAX + 1];
	const struct destination_type *type; /* NULL for [metrics] */
	struct config_place place; /* of its first heading; the path is NULL if there is none */
	struct setting *settings; /* those that no later line has replaced */
	size_t count, capacity;
};

struct settings {
	struct section destinations[MAX_DESTINATIONS]; /* only the enabled ones */
	size_t n_destinations;
	struct section metrics;
	struct config_files files;
};

/* Zero-initialise the settings, and call settings_done() on failure too. */
int settings_load(struct settings *settings, const char *path, struct error *err);
void settings_done(struct settings *settings);
/* What all the files come to, as one file. */
void settings_print(const struct settings *settings, FILE *out);

/* The value of a key of keys.c, or else its default, which may be NULL. */
const char *section_text(const struct section *section, const char *key);
bool section_flag(const struct section *section, const char *key);
uint64_t section_bytes(const struct section *section, const char *key);
uint64_t section_duration_ns(const struct section *section, const char *key);
/* The values of a key that repeats. NULL past the last. */
const char *section_item(const struct section *section, const char *key, size_t index);
