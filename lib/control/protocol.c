/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "control/protocol.h"

#include <sys/socket.h>

const char *control_socket_path(const char *option)
{
	const char *variable = getenv("PERFKEEP_SOCKET");

	return option ?: variable && *variable ? variable : "/run/perfkeep/control";
}

int control_address(const char *path, struct sockaddr_un *ret, struct error *err)
{
	size_t length = strlen(path);

	if (length == 0 || length >= sizeof(ret->sun_path))
		return error_say(err, -ENAMETOOLONG,
				 "a socket's path must have 1 to %zu bytes: \"%s\"",
				 sizeof(ret->sun_path) - 1, path);
	*ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(ret->sun_path, path, length);
	return 0;
}

void control_encode(struct json_object *message, struct buffer *out)
{
	const char *text = json_format(message);

	if (text)
		buffer_add(out, text, strlen(text) + 1);
	else
		out->failed = true;
}

int control_decode(struct buffer *in, struct json_object **ret)
{
	const uint8_t *end = in->size ? memchr(in->data, '\0', in->size) : NULL;
	int r;

	if (!end)
		return 0;
	r = json_parse(in->data, end - in->data, ret);
	in->size -= end + 1 - in->data;
	memmove(in->data, end + 1, in->size);
	return r ?: 1;
}

struct json_object *control_error_reply(const char *name, const struct error *err)
{
	struct json_object *reply = json_object_new_object(), *parameters;

	json_set_text(reply, "error", name);
	parameters = json_set(reply, "parameters", json_object_new_object());
	json_set_text(parameters, "message", err->message);
	json_set_text(parameters, "remedy", err->remedy[0] ? err->remedy : NULL);
	json_set_u64(parameters, "errno", -err->code);
	return reply;
}

int control_reply_error(struct json_object *reply, struct error *err)
{
	struct json_object *parameters = json_get(reply, "parameters", json_type_object);
	const char *name = json_get_text(reply, "error");
	int code = -(int)(json_get_u64(parameters, "errno") & 0xfff);

	if (!name)
		return 0;
	code = error_say(err, code ?: -EPROTO, "%s", json_get_text(parameters, "message") ?: name);
	error_remedy(err, "%s", json_get_text(parameters, "remedy") ?: "");
	return code;
}
