/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* metrics_server.h: serves /metrics over HTTP, one scrape at a time, on a thread of its own. */
#pragma once

#include "metrics.h"

#define METRICS_DEFAULT_ADDRESS "127.0.0.1:9746"

struct MHD_Daemon;

/* Until it is stopped, the server has the metrics to itself. For "off", *ret stays as it is. */
int metrics_server_start(const char *address, struct metrics *metrics, struct MHD_Daemon **ret,
			 struct error *err);
/* Waits for a scrape that is under way. Accepts NULL. */
void metrics_server_stop(struct MHD_Daemon *server);

/* For the table of keys. */
int metrics_check_address(const char *address, struct error *err);
