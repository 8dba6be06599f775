/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* signals.h: the signals by which a daemon is stopped and reloaded. */
#pragma once

#include <signal.h>
#include <systemd/sd-event.h>

/* Has the loop call the handler for SIGTERM, SIGINT and SIGHUP. */
int signals_watch(sd_event *loop, sd_event_signal_handler_t handler, void *context);
