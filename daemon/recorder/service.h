/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* service.h: the daemon as a system service: its privileges, its socket, and what systemd hears. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct error;
struct manager;

struct service {
	struct privileged_opener *opener; /* NULL if the daemon started without CAP_SYS_ADMIN */
	struct sd_event_source *opener_watch;
	struct supervision *supervision; /* NULL unless systemd listens */
};

/*
 * Gives up CAP_SYS_ADMIN, so call it before any thread starts and any file is parsed.
 * Zero-initialise the service, and call service_done() on failure too.
 */
int service_init(struct service *service, struct error *err);
/* After main_loop_init() and before any session starts. Gives the manager its opener. */
int service_attach(struct service *service, struct manager *manager, struct error *err);
/* After main_loop_done(). */
void service_done(struct service *service);

/* Returns the socket that systemd passed, or else binds one. */
int service_listen(const char *path, struct error *err);
/* Removes the socket's file, unless that is systemd's. */
void service_stop_listening(const char *path);

/* Both are of the daemon and its opener together. */
uint64_t service_cpu_ns(const struct service *service);
uint64_t service_resident_bytes(const struct service *service);
