/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* tracepoint.h: the kernel's tracepoints, as tracefs describes them. */
#pragma once

#include <stdint.h>

struct buffer;
struct error;
struct event;
struct event_host;
struct event_list;

/*
 * Where tracefs is not mounted, reading it takes CAP_SYS_ADMIN. A process that is about to give
 * that up calls this first, before it has threads.
 */
void tracepoint_retain_tracefs(void);

/* name is "system:event". A negative result stops the walk and becomes its result. */
typedef int (*tracepoint_fn)(const char *name, uint64_t id, void *context);

/* Visits, in the order of their names, those that match a glob of the form "system:event". */
int tracepoint_foreach(struct event_host *host, const char *pattern, tracepoint_fn visit,
		       void *context, struct error *err);

/*
 * Appends the body of perf.data's TRACING_DATA section, with the formats of the list's tracepoints.
 * Appends nothing if it has none.
 */
int tracepoint_encode_formats(const struct event_list *list, struct buffer *out, struct error *err);

/* Says that the kernel refused the filter, and which fields there are. Returns code. */
int tracepoint_explain_filter(const struct event *event, int code, struct error *err);
