/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * host.h: all that a machine says about its events. Each part is read when it is first needed, so
 * that naming cpu-clock reads nothing. Not thread-safe.
 */
#pragma once

#include "base/cleanup.h"
#include "event/pmu.h"

struct event_host {
	int root_fd; /* holds sys/, proc/ and etc/ */
	int tracefs_fd; /* or -1 */
	const char *model; /* whose table stands in for the machine, or NULL */
	bool user_only; /* events get the modifier u, unless they have k or h */

	bool loaded; /* the rest is filled by event_host_load() */
	struct pmu *pmus; /* in the order of their names, then the absent ones */
	size_t n_pmus, pmus_capacity;
	struct json_object *models; /* the table entries that say what the CPU is */
	struct json_object *entries; /* all that apply to it, in order */
};

/* root is "/" but in tests. model may be NULL, and is borrowed. */
int event_host_new(const char *root, const char *model, struct event_host **ret, struct error *err);
void event_host_free(struct event_host *host);
DEFINE_CLEANUP(struct event_host *, event_host_free)

/* Drops the PMUs and the tables. */
void event_host_unload(struct event_host *host);
/* A zeroed PMU at the end of the list, or NULL. Moves the others. */
struct pmu *event_host_add_pmu(struct event_host *host);
/*
 * Gives the PMUs an event that libpfm4 knows by this name. Returns 1, or 0 if there is none.
 * Both of these need a loaded host.
 */
int event_host_import(struct event_host *host, const char *name, struct error *err);
/* Gives them all that libpfm4 knows. */
void event_host_import_all(struct event_host *host);

/* More than one on a hybrid CPU. */
size_t event_host_count_cores(const struct event_host *host);
