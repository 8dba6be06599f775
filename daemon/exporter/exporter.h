/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* exporter.h: the daemon's state, from start to stop. It belongs to the main thread. */
#pragma once

#include <limits.h>

#include "arguments.h"
#include "base/json.h"
#include "metrics_server.h"
#include "settings.h"
#include "timer.h"

struct exporter {
	const struct arguments *arguments;
	const char *store;
	sd_event *loop;
	struct timer upkeep;
	int roster_fd;
	struct metrics metrics;
	struct error failure; /* why it stops of its own accord */

	/* A reload replaces these. */
	struct settings settings;
	int stop_fd;
	struct courier *couriers[MAX_DESTINATIONS];
	size_t n_couriers;
	struct MHD_Daemon *metrics_server;
};

/* Returns once a signal has stopped it, or it has failed. */
int exporter_run(const struct arguments *arguments, struct error *err);
