/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* manager.h: the daemon's state. It belongs to the main thread. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <systemd/sd-event.h>

#include "configuration.h"
#include "governor.h"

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
	struct control_server *control;
	bool stopping;
};

/* Zero-initialise the manager, and call manager_done() on failure too. */
int manager_init(struct manager *manager, const char *store, struct error *err);
/* Returns once a signal has come and every session has sealed its last segment. */
int manager_run(struct manager *manager, struct error *err);
void manager_done(struct manager *manager);

/* As SIGTERM does. The sessions come back at the next start. */
void manager_stop(struct manager *manager);
/* Sessions call this as they go. */
void manager_exit_if_stopped(struct manager *manager);
