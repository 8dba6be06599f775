/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "supervision.h"

#include <stdarg.h>
#include <systemd/sd-daemon.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/work_queue.h"
#include "log.h"
#include "manager.h"
#include "record/checkup.h"
#include "session.h"
#include "timer.h"

#define FEEDS_PER_TIMEOUT 4
/* A snapshot waits for each file that its samples need. */
#define TIMEOUTS_PER_SNAPSHOT 10

struct supervision {
	struct manager *manager;
	sd_event_source *after_turn;
	struct timer watchdog;
	uint64_t timeout_ns;
	bool ready, stopping; /* as systemd has been told */
	char problem[256]; /* the first that the daemon started with */
	char status[1024];
};

DEFINE_CLEANUP(struct supervision *, supervision_free)

_printf_(3, 4) static void append(char *text, size_t size, const char *format, ...)
{
	size_t length = strlen(text);
	va_list args;

	va_start(args, format);
	vsnprintf(text + length, size - length, format, args);
	va_end(args);
}

/* "default: recording, io: paused". Returns whether any session is still starting. */
static bool describe_sessions(const struct manager *manager, char *text, size_t size)
{
	struct session *session;
	bool starting = false;

	DL_FOREACH(manager->sessions, session) {
		_cleanup_json_ struct json_object *described = session_describe(session);
		const char *state = json_get_text(described, "state") ?: "";
		const char *error = json_get_text(described, "error");

		starting |= session->starting;
		append(text, size, "%s%s: %s", text[0] ? ", " : "", session->name, state);
		if (error)
			append(text, size, " (%s)", error);
	}
	if (!manager->sessions)
		append(text, size, "no sessions");
	return starting;
}

static int after_turn(_unused_ sd_event_source *source, void *userdata)
{
	struct supervision *s = userdata;
	const struct manager *manager = s->manager;
	char status[sizeof(s->status)] = "";
	bool starting = describe_sessions(manager, status, sizeof(status));

	if (s->problem[0])
		append(status, sizeof(status), "; %s", s->problem);
	if (!text_equal(status, s->status)) {
		/* Cutting it to size may have split a character, and systemd wants UTF-8. */
		_cleanup_free_ char *printable = text_printable(status);

		memcpy(s->status, status, sizeof(status));
		sd_notifyf(false, "STATUS=%s", printable ?: "");
	}
	if (!s->ready && !starting)
		s->ready = sd_notify(false, "READY=1") >= 0;
	if (!s->stopping && manager->stopping)
		s->stopping = sd_notify(false, "STOPPING=1") >= 0;
	return 0;
}

/* A recording wakes each second whatever the disk does, but for writing out --overwrite rings. */
static bool is_stuck(struct session *session, uint64_t patience_ns)
{
	struct recording_status status;

	if (!session->recording)
		return false;
	if (session->options.overwrite && work_queue_pending(session->errands) > 0)
		patience_ns *= TIMEOUTS_PER_SNAPSHOT;
	recording_status(session->recording, &status);
	if (status.state == RECORDING_ENDED ||
	    clock_now_ns(CLOCK_MONOTONIC) - status.awake_ns < patience_ns)
		return false;
	log_message(LOG_CRIT, session->name, "its rings have not been drained for %s",
		    format_duration(patience_ns).text);
	return true;
}

/* Only systemd can make the store's own directory again, and mount it writable for us. */
static void check_store(struct manager *manager)
{
	const char *store = manager->store;
	struct error err;

	if (!getenv("STATE_DIRECTORY") || access(store, F_OK) == 0 || errno != ENOENT)
		return;
	error_say(&err, -ENOENT, "the store %s has been removed", store);
	manager_fail(manager, &err);
}

static void feed_watchdog(void *context)
{
	struct supervision *s = context;
	struct session *session;
	bool stuck = false;

	DL_FOREACH(s->manager->sessions, session)
		stuck |= is_stuck(session, s->timeout_ns);
	if (!stuck)
		sd_notify(false, "WATCHDOG=1");
	check_store(s->manager);
}

static int start_watchdog(struct supervision *s)
{
	uint64_t timeout_us;
	int r;

	if (sd_watchdog_enabled(false, &timeout_us) <= 0)
		return 0;
	s->timeout_ns = timeout_us * NS_PER_US;
	r = timer_init(&s->watchdog, s->manager->loop, feed_watchdog, s);
	if (r == 0)
		timer_every(&s->watchdog, s->timeout_ns / FEEDS_PER_TIMEOUT);
	return r;
}

int supervision_new(struct manager *manager, struct supervision **ret)
{
	_cleanup_json_ struct json_object *problems = checkup_problems(manager->opener);
	_cleanup_(supervision_freep) struct supervision *s = calloc(1, sizeof(*s));
	sd_event *loop = manager->loop;
	int r;

	if (!s)
		return -ENOMEM;
	s->manager = manager;
	if (json_length(problems) > 0)
		append(s->problem, sizeof(s->problem), "%s",
		       json_object_get_string(json_object_array_get_idx(problems, 0)));

	r = sd_event_add_post(loop, &s->after_turn, after_turn, s);
	/* Without a session, nothing else would make the loop take its first turn. */
	if (r >= 0)
		r = sd_event_add_defer(loop, NULL, after_turn, s);
	if (r >= 0)
		r = start_watchdog(s);
	if (r < 0)
		return r;
	*ret = take_ptr(s);
	return 0;
}

void supervision_free(struct supervision *supervision)
{
	if (!supervision)
		return;
	sd_event_source_disable_unref(supervision->after_turn);
	timer_done(&supervision->watchdog);
	free(supervision);
}
