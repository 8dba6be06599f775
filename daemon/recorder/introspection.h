/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* introspection.h: org.varlink.service, by which stock varlink tools learn the methods. */
#pragma once

#include "control/server.h"

#define VARLINK_SERVICE "org.varlink.service"

void introspection_get_info(void *context, struct control_call *call,
			    struct json_object *parameters);
void introspection_get_description(void *context, struct control_call *call,
				   struct json_object *parameters);
