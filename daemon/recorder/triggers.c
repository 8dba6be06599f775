/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "triggers.h"

#include "base/json.h"
#include "base/quantity.h"
#include "log.h"
#include "record/options.h"
#include "store/retention.h"

/* Lasting pressure is then pinned without a hole, and nothing twice. */
#define QUIET_NS PIN_DEFAULT_LAST_NS

static void fire(struct triggers *triggers, const struct pressure_trigger *trigger)
{
	uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (now_ns < triggers->quiet_until_ns)
		return;
	triggers->quiet_until_ns = now_ns + QUIET_NS;
	triggers->n_fired++;
	log_message(LOG_NOTICE, triggers->session,
		    "taking a snapshot: %s pressure (%s) reached %s in %s", trigger->resource,
		    trigger->scope, format_duration(trigger->stall_ns).text,
		    format_duration(trigger->window_ns).text);
	triggers->fire(triggers->context);
}

static void take_reading(void *context)
{
	struct trigger_watch *watch = context;
	struct triggers *triggers = watch->owner;
	struct error *failure = &triggers->failure;
	int previous = failure->code;
	uint64_t total_ns;

	failure->code = pressure_read(watch->trigger, &total_ns, failure);
	if (failure->code < 0) {
		watch->history = (struct pressure_history){};
		if (failure->code != previous)
			log_failure(triggers->session, failure);
	} else if (pressure_history_add(&watch->history, watch->trigger, total_ns)) {
		fire(triggers, watch->trigger);
	}
}

void triggers_start(struct triggers *triggers, sd_event *loop,
		    const struct recording_options *options)
{
	triggers_stop(triggers);
	for (size_t i = 0; i < options->n_triggers; i++) {
		struct trigger_watch *watch = &triggers->watches[i];
		int r;

		*watch = (struct trigger_watch){ .owner = triggers,
						 .trigger = &options->triggers[i] };
		r = timer_init(&watch->timer, loop, take_reading, watch);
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
