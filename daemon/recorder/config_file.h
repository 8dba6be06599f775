/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* config_file.h: the syntax of one configuration file. It knows no keys. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define CONFIG_FILE_MAX_BYTES MIB

struct config_place {
	const char *path;
	unsigned line;
};

/* The texts come without comments, surrounding blanks or quotes, and last for the call. */
struct config_visitor {
	/* [KIND NAME]. The name may be empty. */
	int (*section)(void *context, const char *kind, const char *name, struct config_place place,
		       struct error *err);
	/* value is NULL for a key that stands alone. */
	int (*key)(void *context, const char *key, const char *value, struct config_place place,
		   struct error *err);
};

/* Stops at the first error, and puts its place before the message. */
int config_file_read(const char *path, const struct config_visitor *visitor, void *context,
		     struct error *err);

/* Puts "PATH:LINE: " before the message. Returns the error's code. */
int config_place_blame(struct config_place place, struct error *err);
/* Whether typed spells the key, in any letter case and however its words are joined. */
bool config_key_matches(const char *typed, const char *key);
