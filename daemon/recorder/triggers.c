/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "triggers.h"

#include "base/json.h"
#include "log.h"
#include "manager.h"
#include "session.h"
#include "snapshot.h"

/* Lasting pressure is then pinned without a hole, and nothing twice. */
#define QUIET_NS SNAPSHOT_DEFAULT_LAST_NS

static void fire(struct session *session, const struct pressure_trigger *trigger)
{
	struct triggers *triggers = &session->triggers;
	uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (now_ns < triggers->quiet_until_ns)
		return;
	triggers->quiet_until_ns = now_ns + QUIET_NS;
	triggers->n_fired++;
	log_message(LOG_NOTICE, session->name,
		    "taking a snapshot: %s pressure (%s) reached %s in %s", trigger->resource,
		    trigger->scope, format_duration(trigger->stall_ns).text,
		    format_duration(trigger->window_ns).text);
	snapshot_take(session->manager, session->name, SNAPSHOT_DEFAULT_LAST_NS, NULL);
}

static void take_reading(void *context)
{
	struct trigger_watch *watch = context;
	struct session *session = watch->session;
	struct error *failure = &session->triggers.failure;
	int previous = failure->code;
	uint64_t total_ns;

	failure->code = pressure_read(watch->trigger, &total_ns, failure);
	if (failure->code < 0) {
		watch->history = (struct pressure_history){};
		if (failure->code != previous)
			log_failure(session->name, failure);
	} else if (pressure_history_add(&watch->history, watch->trigger, total_ns)) {
		fire(session, watch->trigger);
	}
}

void triggers_start(struct session *session)
{
	struct triggers *triggers = &session->triggers;

	triggers_stop(triggers);
	for (size_t i = 0; i < session->options.n_triggers; i++) {
		struct trigger_watch *watch = &triggers->watches[i];
		int r;

		*watch = (struct trigger_watch){ .session = session,
						 .trigger = &session->options.triggers[i] };
		r = timer_init(&watch->timer, session->manager->loop, take_reading, watch);
		if (r < 0) {
			error_set(&triggers->failure, r, "cannot set a timer");
			return;
		}
		timer_every(&watch->timer, watch->trigger->window_ns / 2);
		take_reading(watch);
	}
}

void triggers_stop(struct triggers *triggers)
{
	for (size_t i = 0; i < PRESSURE_MAX_TRIGGERS; i++)
		timer_done(&triggers->watches[i].timer);
	triggers->failure.code = 0;
}

void triggers_describe(const struct triggers *triggers, struct json_object *out)
{
	json_set_u64(out, "triggered_snapshots", triggers->n_fired);
	if (triggers->failure.code)
		json_append(json_get(out, "notes", json_type_array),
			    json_new_text(triggers->failure.message));
}
