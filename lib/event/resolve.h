/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* resolve.h: from one event as it was typed to the events that it stands for on a host. */
#pragma once

struct error;
struct event_host;
struct event_list;

/* "HEAD/TERMS/MODIFIERS" or "HEAD:MODIFIERS", cut up in place. */
struct event_spec {
	const char *head;
	const char *terms; /* NULL without slashes */
	const char *modifiers; /* these two may be empty */
	const char *group_modifiers;
};

/*
 * Appends an event for each PMU or tracepoint that is meant, each in a group of its own. On failure
 * some may have been added, and *ret_fault points into the spec.
 */
int event_resolve(struct event_host *host, const struct event_spec *spec, struct event_list *list,
		  const char **ret_fault, struct error *err);
