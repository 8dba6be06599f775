/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* triggers.h: takes a session's snapshot when the host is under pressure. For the main thread. */
#pragma once

#include "base/error.h"
#include "record/pressure.h"
#include "timer.h"

struct json_object;
struct session;

struct trigger_watch {
	struct session *session;
	const struct pressure_trigger *trigger;
	struct pressure_history history;
	struct timer timer;
};

/* Zero-initialise it. */
struct triggers {
	struct trigger_watch watches[PRESSURE_MAX_TRIGGERS];
	uint64_t quiet_until_ns; /* CLOCK_MONOTONIC */
	uint64_t n_fired;
	struct error failure;
};

/* Watches for the triggers among the session's options, which must stay until the stop. */
void triggers_start(struct session *session);
void triggers_stop(struct triggers *triggers);
/* Adds to a session's status. */
void triggers_describe(const struct triggers *triggers, struct json_object *out);
