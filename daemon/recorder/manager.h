/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* manager.h: the daemon's state. It belongs to the main thread. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <systemd/sd-event.h>

#include "configuration.h"
#include "governor.h"

struct session;

/* What a session tells the parts that are built on it. */
struct session_listener {
	/* It has sealed a segment, failed to write, started or stopped. */
	void (*has_news)(struct session *session);
	/* One of its triggers has fired. */
	void (*is_under_pressure)(struct session *session);
};

struct manager {
	sd_event *loop;
	struct service *service;
	const struct perf_opener *opener;
	const char *config_path;
	struct config config; /* a reload replaces it */
	struct error reload_failure; /* of the latest */
	struct pending_reload *reloads;
	struct governor governor;
	struct keeper *keeper;
	char store[PATH_MAX]; /* absolute */
	char symbols[PATH_MAX + 16];
	uint64_t started_ns; /* CLOCK_MONOTONIC */
	struct session *sessions; /* by name */
	const struct session_listener *listener;
	struct control_server *control;
	bool stopping;
	struct error failure; /* why the daemon stops of its own accord */
};

/* As SIGTERM does, after this turn of the loop. The sessions come back at the next start. */
static inline void manager_stop(struct manager *manager)
{
	manager->stopping = true;
}

/* The same, but the daemon exits with a failure, after which systemd restarts it. */
static inline void manager_fail(struct manager *manager, const struct error *why)
{
	manager->failure = *why;
	manager_stop(manager);
}
