/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* keys.h: the one table of the keys of [export NAME] and [metrics]. */
#pragma once

#include "section.h"

/* Up to one without a key. */
extern const struct export_key export_keys[];

/* However it is spelled. NULL if there is none. */
const struct export_key *export_key_find(const char *typed);
/* Says what may have been meant. Returns -EINVAL. */
int export_key_refuse(const char *typed, struct error *err);
/* where is a type's name, or "metrics", or NULL for any type. */
bool export_key_suits(const struct export_key *key, const char *where);

int check_flag(const char *value, struct error *err);
