/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* triggers.h: tells a session when the host is under pressure. For the main thread. */
#pragma once

#include "base/error.h"
#include "record/pressure.h"
#include "timer.h"

struct json_object;
struct recording_options;

struct trigger_watch {
	struct triggers *owner;
	const struct pressure_trigger *trigger;
	struct pressure_history history;
	struct timer timer;
};

/* Set the first three, and zero the rest. */
struct triggers {
	const char *session; /* for the log */
	void (*fire)(void *context); /* is to take a snapshot */
	void *context;

	struct trigger_watch watches[PRESSURE_MAX_TRIGGERS];
	uint64_t quiet_until_ns; /* CLOCK_MONOTONIC */
	uint64_t n_fired;
	struct error failure;
};

/* Watches for the triggers among the options, which must stay until the stop. */
void triggers_start(struct triggers *triggers, sd_event *loop,
		    const struct recording_options *options);
void triggers_stop(struct triggers *triggers);
/* Adds to a session's status. */
void triggers_describe(const struct triggers *triggers, struct json_object *out);
