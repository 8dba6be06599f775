/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* pmu.h: a performance monitoring unit, as sysfs and the vendor tables describe it together. */
#pragma once

#include "event/event.h"

#define PMU_GENERAL_MAX 16
#define PMU_FIXED_MAX 8

struct json_object;

/* A named part of the configuration. */
struct pmu_field {
	char *name;
	char *format; /* as sysfs has it: "config:0-7,32-35" */
};

/* A named event. A name occurs twice where two counters know it by different codes. */
struct pmu_alias {
	char *name;
	char *terms; /* "event=0x3c,umask=1" */
	char *description; /* or NULL */
	uint32_t counters; /* a bit for each general counter that can count it; 0 for all */
	struct event_measure measure;
};

/* What sysfs does not tell. All zero without a vendor table. */
struct pmu_rules {
	unsigned n_general;
	uint64_t selectors[PMU_GENERAL_MAX]; /* bits of config that ask for each counter, if any */
	unsigned n_fixed;
	uint64_t fixed[PMU_FIXED_MAX]; /* the config that each fixed counter counts */
	bool fixed_only; /* those configs mean nothing to a general counter */
	bool shared_modes, one_group; /* see struct event_placement */
	bool never_offered; /* Linux has no driver for it */
	bool complete; /* libpfm4 has nothing to add, or gets this PMU wrong */
	/* Borrowed from the table. */
	const char *description;
	const char *if_absent; /* why the kernel may not offer the unit, and what to do */
	struct json_object *miscounted; /* generic name: what the kernel counts instead */
};

struct pmu {
	char *name;
	uint32_t type;
	bool core;
	bool uncore;
	bool absent; /* a table describes it, but the kernel does not offer it */
	struct cpu_list cpus; /* empty for all */
	struct pmu_field *fields;
	size_t n_fields, fields_capacity;
	struct pmu_alias *aliases;
	size_t n_aliases, aliases_capacity;
	struct pmu_rules rules;
};

/* Fills a zeroed pmu from its directory. Call pmu_done() whatever the result. */
int pmu_read(struct pmu *pmu, int devices_fd, const char *name, struct error *err);
void pmu_done(struct pmu *pmu);

/* These copy their strings, and return 0 or -ENOMEM. */
int pmu_add_field(struct pmu *pmu, const char *name, const char *format);
int pmu_add_alias(struct pmu *pmu, const struct pmu_alias *alias);
int pmu_replace_alias(struct pmu *pmu, const struct pmu_alias *old, const struct pmu_alias *alias);

const struct pmu_field *pmu_find_field(const struct pmu *pmu, const char *name);
/* The next of that name, in any letter case, after previous, which may be NULL. */
const struct pmu_alias *pmu_find_alias(const struct pmu *pmu, const char *name,
				       const struct pmu_alias *previous);

/*
 * Whether a name or a glob means this PMU. "uncore_" and the instance's number may be left out, and
 * "cpu" means any core PMU.
 */
bool pmu_matches(const struct pmu *pmu, const char *pattern);
/* The same, but only the number may be left out. */
bool pmu_name_matches(const char *name, const char *pattern);
/* Spreads the value over the field's bits of configs[], which is config, config1 and config2. */
int pmu_field_set(const struct pmu_field *field, uint64_t value, uint64_t configs[3],
		  struct error *err);
/* The counters that can count this config. The alias may be NULL. */
uint32_t pmu_counters_for(const struct pmu *pmu, const struct pmu_alias *alias, uint64_t config);
