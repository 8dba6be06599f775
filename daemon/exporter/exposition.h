/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* exposition.h: members of JSON objects as samples in Prometheus's text format. */
#pragma once

#include <stdio.h>

#include "base/json.h"

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

enum exposed_as {
	EXPOSED_NUMBER, /* a boolean is 0 or 1 */
	EXPOSED_SECONDS, /* from nanoseconds */
	EXPOSED_MOMENT, /* the same, but 0 stands for never, and is left out */
	EXPOSED_PRESENCE, /* 1 unless it is missing or null */
	EXPOSED_STATE, /* 1, with its text in the label "state" */
};

/*
 * A counter if its name ends in "_total", or else a gauge. Rows that follow with the same name and
 * another fixed label add to the family, and need no help.
 */
struct exposed_member {
	const char *name, *member, *help;
	enum exposed_as as;
	const char *fixed_label; /* as it is printed */
};

struct exposed_label {
	const char *name, *member;
};

/*
 * Prints a sample of each member of each item that has it. items is an array, one object, or NULL.
 * Both lists end with a zeroed row, and labels may be NULL. Their texts must be valid UTF-8.
 */
void exposition_print(FILE *out, struct json_object *items, const struct exposed_member *members,
		      const struct exposed_label *labels);
