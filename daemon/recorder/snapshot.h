/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* snapshot.h: seals a session's latest data, and pins it against retention. For the main thread. */
#pragma once

#include "control/server.h"

struct manager;

/* The session need not be running. call may be NULL, and the outcome is logged in any case. */
void snapshot_take(struct manager *manager, const char *name, uint64_t last_ns,
		   struct control_call *call);

/* Control methods. */
void snapshot_handle_take(void *context, struct control_call *call, struct json_object *parameters);
void snapshot_handle_release(void *context, struct control_call *call,
			     struct json_object *parameters);
