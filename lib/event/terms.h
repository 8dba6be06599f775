/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* terms.h: what stands between the slashes, as in "cpu/event=0x3c,inv,period=1000/". */
#pragma once

#include <stdint.h>

#define EVENT_NAME_MAX 256

struct error;
struct event;
struct pmu;
struct pmu_alias;

/* What terms say beyond the event itself. */
struct terms_outcome {
	char name[EVENT_NAME_MAX]; /* from name=, or empty */
	const struct pmu_alias *alias; /* the named event among them, or NULL */
	const char *fault; /* on failure, the term at fault */
	char unknown[EVENT_NAME_MAX]; /* that term's name, if the PMU has no such term or event */
};

/*
 * Sets in event what the alias and then the terms select. Without a PMU, only the terms that every
 * event takes are known. The alias may be NULL.
 */
int terms_apply(const struct pmu *pmu, const struct pmu_alias *alias, const char *terms,
		struct event *event, struct terms_outcome *outcome, struct error *err);
/* The config of an alias, with zero for what the user has yet to supply. */
int terms_alias_config(const struct pmu *pmu, const struct pmu_alias *alias, uint64_t *ret,
		       struct error *err);

/* Decimal, or hexadecimal after 0x. -EINVAL or -ERANGE. */
int terms_parse_number(const char *text, uint64_t *ret);
/* "r1a8" or "r0x1a8" */
int terms_parse_raw(const char *text, uint64_t *ret);
