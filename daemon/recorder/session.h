/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * session.h: one named recording in the daemon.
 *
 * Starting and sealing wait for the kernel and the disk, so each session runs its requests in order
 * on a thread of its own, and answers the call when one is done. Call these on the main thread.
 *
 * A session that is neither starting, recording nor stopping has failed, and tries again.
 */
#pragma once

#include <systemd/sd-event.h>

#include "configuration.h"
#include "cpu_budget.h"
#include "runner.h"
#include "timer.h"
#include "triggers.h"

/* Those from the command line never take the room of configured ones. */
#define MAX_RUNNING_SESSIONS (4 * MAX_SESSIONS)

struct control_call;
struct manager;

struct session {
	struct manager *manager;
	char name[SESSION_NAME_MAX + 1];
	struct recording_options options;
	bool configured;
	struct recording *recording; /* NULL until it has started, and once it is stopping */
	bool starting, stopping;
	unsigned generation; /* counts the starts and stops asked for */

	struct error failure; /* of the latest start */
	struct error save_failure;
	uint64_t retry_delay_ns;
	uint64_t state_checked_ns; /* CLOCK_MONOTONIC */
	int disk_error; /* as last logged */
	struct cpu_account cpu;
	struct triggers triggers;

	struct work_queue *errands;
	sd_event_source *errand_source, *news_source;
	struct timer retry_timer;
	struct runner runner; /* the errands' thread's */
	struct session *prev, *next;
};

struct session *session_find(const struct manager *manager, const char *name);

static inline bool session_has_failed(const struct session *session)
{
	return !session->starting && !session->recording && !session->stopping;
}

/*
 * Starts it, in place of any of that name, and takes over wish. call, which may be NULL, is
 * answered unless this fails at once. A new session from the command line goes if it cannot start.
 */
int session_run(struct manager *manager, const char *name, struct saved_session *wish,
		struct control_call *call, struct error *err);
int session_run_configured(struct manager *manager, const struct config_session *configured,
			   struct control_call *call, struct error *err);
/* For one that has failed. Answers call, which may be NULL. */
void session_retry(struct session *session, struct control_call *call);

/* Answers call, which may be NULL. After a stop the session is freed. */
void session_request(struct session *session, enum recording_request request,
		     struct control_call *call);
/* Called exactly once, and maybe at once. err is NULL on success. */
typedef void session_sequel(struct session *session, void *context, const struct error *err);
void session_request_then(struct session *session, enum recording_request request,
			  session_sequel *then, void *context);

/* In session_status.c. The caller owns the result. */
struct json_object *session_describe(struct session *session);
/* Adds "error" and "remedy" if its latest start failed. */
void session_describe_failure(const struct session *session, struct json_object *out);
