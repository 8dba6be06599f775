/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* server.h: answers calls on an sd-event loop. No client can make it wait or grow unbounded. */
#pragma once

#include <systemd/sd-event.h>

#include "control/protocol.h"

struct control_call;
struct control_server;

struct control_method {
	const char *name;
	/* Must answer exactly once, now or later. parameters is borrowed, and may be NULL. */
	void (*handle)(void *context, struct control_call *call, struct json_object *parameters);
};

/* Binds a socket for its owner and group, in place of one that nobody listens on. */
int control_listen(const char *path, struct error *err);

/* Takes over listen_fd. Borrows methods, whose last entry has no name. */
int control_server_new(sd_event *loop, int listen_fd, const struct control_method *methods,
		       void *context, struct control_server **ret, struct error *err);
/* Has the guard asked before each call. It fills err to refuse one. */
typedef int control_guard(void *context, uid_t caller, const char *method, struct error *err);
void control_server_guard(struct control_server *server, control_guard *guard);
/* After every call has been answered. */
void control_server_free(struct control_server *server);

/* Both accept a NULL call. This one takes over parameters, which may be NULL. */
void control_call_reply(struct control_call *call, struct json_object *parameters);
void control_call_fail(struct control_call *call, const struct error *err);
/* Fails with one of varlink's own errors, which has the name in the member called kind. */
void control_call_not_found(struct control_call *call, const char *error, const char *kind,
			    const char *name);
