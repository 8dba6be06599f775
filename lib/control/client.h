/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* client.h: one call to the daemon. */
#pragma once

#include "control/protocol.h"

/* Borrows parameters. The caller owns the reply's, in *ret. Both may be NULL. */
int control_call(const char *socket_path, const char *method, struct json_object *parameters,
		 struct json_object **ret, struct error *err);
/* The same, giving up when the daemon is silent for patience_ns. 0 waits for ever. */
int control_call_within(const char *socket_path, uint64_t patience_ns, const char *method,
			struct json_object *parameters, struct json_object **ret,
			struct error *err);
