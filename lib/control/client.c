/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "control/client.h"

#include <sys/socket.h>

#include "base/clock.h"

#define MAX_REPLY_BYTES (64 * MIB)

static int connect_to(const char *path, uint64_t patience_ns, struct error *err)
{
	const struct timeval patience = { patience_ns / NS_PER_SEC,
					  patience_ns % NS_PER_SEC / NS_PER_US };
	_cleanup_close_ int fd = -1;
	struct sockaddr_un address;
	int r = control_address(path, &address, err);

	if (r < 0)
		return r;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return take_fd(fd);

	r = error_errno(err, "cannot reach the daemon at %s", path);
	if (r == -EACCES)
		error_remedy(err, "run as root or as a member of the group perfkeep");
	else
		error_remedy(err,
			     "start it with \"systemctl start perfkeep\", or give its --socket");
	return r;
}

static int send_call(int fd, const char *method, struct json_object *parameters)
{
	_cleanup_json_ struct json_object *call = json_object_new_object();
	_cleanup_(buffer_done) struct buffer out = {};

	json_set_text(call, "method", method);
	json_set(call, "parameters", json_object_get(parameters) ?: json_object_new_object());
	control_encode(call, &out);
	if (out.failed)
		return -ENOMEM;
	for (size_t sent = 0; sent < out.size;) {
		ssize_t n = TEMP_FAILURE_RETRY(
			send(fd, out.data + sent, out.size - sent, MSG_NOSIGNAL));

		/* A daemon that refuses a call may have said why before it hung up. */
		if (n < 0)
			return errno == EPIPE ? 0 : negative_errno();
		sent += n;
	}
	return 0;
}

static int receive_reply(int fd, struct json_object **ret)
{
	_cleanup_(buffer_done) struct buffer in = {};
	int r;

	while ((r = control_decode(&in, ret)) == 0) {
		void *room = in.size < MAX_REPLY_BYTES ? buffer_reserve(&in, 64 * KIB) : NULL;
		ssize_t n;

		if (!room)
			return -EMSGSIZE;
		n = TEMP_FAILURE_RETRY(recv(fd, room, in.capacity - in.size, 0));
		if (n <= 0)
			return n < 0 ? negative_errno() : -ECONNRESET;
		in.size += n;
	}
	return MIN(r, 0);
}

int control_call_within(const char *socket_path, uint64_t patience_ns, const char *method,
			struct json_object *parameters, struct json_object **ret, struct error *err)
{
	_cleanup_close_ int fd = connect_to(socket_path, patience_ns, err);
	_cleanup_json_ struct json_object *reply = NULL;
	int r;

	if (fd < 0)
		return fd;
	r = send_call(fd, method, parameters);
	if (r == 0)
		r = receive_reply(fd, &reply);
	if (r < 0)
		return error_set(err, r == -EAGAIN ? -ETIMEDOUT : r,
				 "no answer from the daemon at %s", socket_path);
	r = control_reply_error(reply, err);
	if (r == 0 && ret)
		*ret = json_object_get(json_get(reply, "parameters", json_type_object));
	return r;
}

int control_call(const char *socket_path, const char *method, struct json_object *parameters,
		 struct json_object **ret, struct error *err)
{
	return control_call_within(socket_path, 0, method, parameters, ret, err);
}
