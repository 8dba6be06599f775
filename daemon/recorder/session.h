/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * session.h: one named recording in the daemon.
 *
 * Starting and sealing wait for the kernel and the disk, so each session runs its requests in order
 * on a thread of its own, and answers the call when one is done. Call these on the main thread.
 */
#pragma once

#include <systemd/sd-event.h>

#include "record/recording.h"
#include "store/layout.h"

struct control_call;
struct manager;

struct session {
	struct manager *manager;
	char name[SESSION_NAME_MAX + 1];
	struct recording_options options;
	struct recording *recording; /* NULL until it has started, and once it is stopping */
	bool stopping;
	int disk_error; /* as last logged */

	struct work_queue *errands;
	sd_event_source *errand_source, *news_source;
	struct recording *errands_recording; /* the same, as the errands' thread sees it */
	struct session *prev, *next;
};

struct session *session_find(const struct manager *manager, const char *name);

/* Takes over the options. call, which may be NULL, is answered unless this fails at once. */
int session_start(struct manager *manager, const char *name, struct recording_options *options,
		  struct control_call *call, struct error *err);
/* Answers call, which may be NULL. After a stop the session is freed. */
void session_request(struct session *session, enum recording_request request,
		     struct control_call *call);

/* The caller owns the result. */
struct json_object *session_describe(struct session *session);
