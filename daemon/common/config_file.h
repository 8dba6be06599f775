/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * config_file.h: the syntax and the sections of the files that both daemons read. It knows no keys.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

#define CONFIG_DEFAULT_PATH "/etc/perfkeep/perfkeep.conf"
#define CONFIG_FILE_MAX_BYTES MIB

/* Each passes over the other's sections, so that a mistake in one never stops both. */
enum config_reader {
	CONFIG_RECORDER,
	CONFIG_EXPORTER,
};

struct config_place {
	const char *path;
	unsigned line;
};

/* The texts come without comments, surrounding blanks or quotes, and last for the call. */
struct config_visitor {
	enum config_reader reader;
	/* [KIND NAME], with the kind in lower case. Each file starts with a kind of "". */
	int (*section)(void *context, const char *kind, const char *name, struct config_place place,
		       struct error *err);
	/* value is NULL for a key that stands alone. */
	int (*key)(void *context, const char *key, const char *value, struct config_place place,
		   struct error *err);
};

/* Owns the paths that places point to. Zero-initialise it. */
struct config_files {
	char **paths;
	size_t count, capacity;
};

/*
 * Reads the file and then the drop-ins in conf.d beside it. Stops at the first error, and puts its
 * place before the message. Call config_files_done() whatever the result.
 */
int config_files_read(struct config_files *files, const char *path,
		      const struct config_visitor *visitor, void *context, struct error *err);
void config_files_done(struct config_files *files);
/* Whether there is anything to read at CONFIG_DEFAULT_PATH, or an error to report. */
bool config_default_exists(void);

/* Puts "PATH:LINE: " before the message. Returns the error's code. */
int config_place_blame(struct config_place place, struct error *err);
/* Whether typed spells the key, in any letter case and however its words are joined. */
bool config_key_matches(const char *typed, const char *key);
void config_print_key(const char *key, const char *value, FILE *out);
