/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* checkup.h: what this process can and cannot record on this host, each lack with its remedy. */
#pragma once

#include "base/json.h"

struct error;
struct perf_opener;

enum checkup_weight {
	CHECKUP_NEEDED, /* without it the default recording is empty, or lacks names */
	CHECKUP_OPTIONAL,
};

/*
 * Appends {"name", "result": "ok" | "limited" | "missing", "detail", "remedy"} to an array. With
 * err->code 0 the check has passed, and err->message says what works.
 */
void checkup_add(struct json_object *findings, const char *name, enum checkup_weight weight,
		 const struct error *err);

/* Appends a finding for every check. */
void checkup_run(const struct perf_opener *opener, struct json_object *findings);
/* An array with a sentence for each needed thing that is missing. Quick. The caller owns it. */
struct json_object *checkup_problems(const struct perf_opener *opener);
