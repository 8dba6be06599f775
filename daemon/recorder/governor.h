/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* governor.h: holds the daemon to its CPU budget. Call these on the main thread. */
#pragma once

#include "cpu_budget.h"
#include "timer.h"

struct json_object;
struct manager;
struct session;

struct governor {
	struct cpu_budget budget;
	struct timer timer;
};

int governor_start(struct manager *manager);
void governor_done(struct governor *governor);
/* Applies a new budget to what has been measured. */
void governor_review(struct manager *manager);

/* Both add to a description for the status. */
void governor_describe(const struct manager *manager, struct json_object *out);
void governor_describe_session(const struct session *session, struct json_object *out);
