/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "introspection.h"

#include "base/text.h"

#define SESSION_REPLY " -> (name: string, state: string)\n"
#define PINS_REPLY " -> (segments: int, bytes: int, start_ns: int, left_out: int)\n"

/* clang-format off */
static const struct {
	const char *name, *description;
} interfaces[] = {
	{ CONTROL_INTERFACE,
	  "# Controls perfkeepd. A reply may have more members than are listed.\n"
	  "interface " CONTROL_INTERFACE "\n"
	  "type Option (key: string, value: string)\n"
	  "type Change (name: string, change: string, error: ?string, remedy: ?string)\n"
	  "method Start(name: string, options: ?[]Option)" SESSION_REPLY
	  "method Stop(name: string)" SESSION_REPLY
	  "method Pause(name: string)" SESSION_REPLY
	  "method Resume(name: string)" SESSION_REPLY
	  "method Rotate(name: string)" SESSION_REPLY
	  "method Snapshot(name: string, last_ns: ?int)" PINS_REPLY
	  "method Release(name: string)" PINS_REPLY
	  "method Status() -> (daemon: object, store: object, sessions: []object)\n"
	  "method Doctor() -> (findings: []object)\n"
	  "method Reload() -> (sessions: []Change)\n"
	  "error Failed (message: string, remedy: ?string, errno: int)\n" },
	{ VARLINK_SERVICE,
	  "interface " VARLINK_SERVICE "\n"
	  "method GetInfo() -> (vendor: string, product: string, version: string, url: string,\n"
	  "  interfaces: []string)\n"
	  "method GetInterfaceDescription(interface: string) -> (description: string)\n"
	  "error InterfaceNotFound (interface: string)\n"
	  "error MethodNotFound (method: string)\n" },
};
/* clang-format on */

void introspection_get_info(_unused_ void *context, struct control_call *call,
			    _unused_ struct json_object *parameters)
{
	struct json_object *reply = json_object_new_object(), *names;

	json_set_text(reply, "vendor", PACKAGE_NAME);
	json_set_text(reply, "product", "perfkeepd");
	json_set_text(reply, "version", PACKAGE_VERSION);
	json_set_text(reply, "url", PACKAGE_URL);
	names = json_set(reply, "interfaces", json_object_new_array());
	for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++)
		json_append(names, json_new_text(interfaces[i].name));
	control_call_reply(call, reply);
}

void introspection_get_description(_unused_ void *context, struct control_call *call,
				   struct json_object *parameters)
{
	const char *name = json_get_text(parameters, "interface") ?: "";

	for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++) {
		if (text_equal(name, interfaces[i].name)) {
			struct json_object *reply = json_object_new_object();

			json_set(reply, "description",
				 json_object_new_string(interfaces[i].description));
			control_call_reply(call, reply);
			return;
		}
	}
	control_call_not_found(call, VARLINK_SERVICE ".InterfaceNotFound", "interface", name);
}
