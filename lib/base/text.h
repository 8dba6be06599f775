/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* text.h: names that come from users and processes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/*
 * A copy that is valid UTF-8 and safe to show: control characters, direction overrides and stray
 * bytes become \xNN. The caller frees it. NULL when out of memory.
 */
char *text_printable(const char *text);

/* Edits needed to turn a into b, ignoring letter case. A swap of neighbours counts as one. */
size_t text_distance(const char *a, const char *b);

static inline bool text_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* What follows the prefix, or NULL if text does not start with it. */
static inline const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}
