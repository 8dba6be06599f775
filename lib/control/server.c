/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "control/server.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <utlist.h>

#include "base/text.h"

#define MAX_CALL_BYTES MIB
#define MAX_CONNECTIONS 64

/* A connection, which has at most one call in progress. */
struct control_call {
	struct control_server *server;
	sd_event_source *source; /* owns the socket */
	struct buffer in, out;
	bool in_progress, oneway;
	bool hang_up; /* once out has been sent */
	struct control_call *prev, *next;
};

struct control_server {
	sd_event_source *listener;
	const struct control_method *methods;
	control_guard *guard;
	void *context;
	struct control_call *connections; /* the longest silent first */
	unsigned n_connections;
};

DEFINE_CLEANUP(struct control_server *, control_server_free)

static bool is_stale(const struct sockaddr_un *address)
{
	_cleanup_close_ int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct stat status;

	return lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) && probe >= 0 &&
	       connect(probe, (const struct sockaddr *)address, sizeof(*address)) < 0 &&
	       errno == ECONNREFUSED;
}

int control_listen(const char *path, struct error *err)
{
	_cleanup_close_ int fd = -1;
	struct sockaddr_un address;
	int r = control_address(path, &address, err);

	if (r < 0)
		return r;
	if (is_stale(&address))
		unlink(path);
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* Nobody can connect before listen(), so the mode is in place in time. */
	if (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	    chmod(path, 0660) == 0 && listen(fd, MAX_CONNECTIONS) == 0)
		return take_fd(fd);

	r = error_errno(err, "cannot listen on %s", path);
	if (r == -EADDRINUSE)
		error_remedy(err, "another daemon is running, or the path is no socket");
	return r;
}

static void close_connection(struct control_call *c)
{
	DL_DELETE(c->server->connections, c);
	c->server->n_connections--;
	sd_event_source_disable_unref(c->source);
	buffer_done(&c->in);
	buffer_done(&c->out);
	free(c);
}

/* Takes over reply. The loop sends it, so that a handler never sees its connection go. */
static void answer(struct control_call *c, struct json_object *reply)
{
	if (!c->oneway)
		control_encode(reply, &c->out);
	json_object_put(reply);
	c->in_progress = c->oneway = false;
	sd_event_source_set_io_events(c->source, EPOLLOUT);
	sd_event_source_set_enabled(c->source, SD_EVENT_ON);
}

void control_call_reply(struct control_call *call, struct json_object *parameters)
{
	struct json_object *reply = call ? json_object_new_object() : NULL;

	json_set(reply, "parameters", parameters ?: json_object_new_object());
	if (call)
		answer(call, reply);
}

void control_call_fail(struct control_call *call, const struct error *err)
{
	if (call)
		answer(call, control_error_reply(CONTROL_METHOD("Failed"), err));
}

void control_call_not_found(struct control_call *call, const char *error, const char *kind,
			    const char *name)
{
	struct json_object *reply;
	struct error err;

	error_say(&err, -EOPNOTSUPP, "this daemon has no %s \"%.100s\"", kind, name);
	reply = control_error_reply(error, &err);
	json_set_text(json_get(reply, "parameters", json_type_object), kind, name);
	answer(call, reply);
}

static void refuse(struct control_call *c, int code, const char *message)
{
	struct error err;

	error_say(&err, code, "%s", message);
	c->hang_up = true;
	control_call_fail(c, &err);
}

static int ask_guard(const struct control_call *c, const char *method, struct error *err)
{
	struct ucred caller;
	socklen_t size = sizeof(caller);

	if (!c->server->guard)
		return 0;
	if (getsockopt(sd_event_source_get_io_fd(c->source), SOL_SOCKET, SO_PEERCRED, &caller,
		       &size) < 0)
		return error_errno(err, "cannot tell who is calling");
	return c->server->guard(c->server->context, caller.uid, method, err);
}

static void dispatch(struct control_call *c, struct json_object *message)
{
	const char *name = json_get_text(message, "method");
	const struct control_method *method = c->server->methods;
	struct error err;

	while (method->name && !text_equal(method->name, name))
		method++;
	c->oneway = json_get_bool(message, "oneway");
	c->in_progress = true;
	sd_event_source_set_enabled(c->source, SD_EVENT_OFF);
	if (method->name && ask_guard(c, name, &err) < 0)
		control_call_fail(c, &err);
	else if (method->name)
		method->handle(c->server->context, c,
			       json_get(message, "parameters", json_type_object));
	else
		control_call_not_found(c, "org.varlink.service.MethodNotFound", "method",
				       name ?: "");
}

/* Both return false when the connection is finished. */

static bool send_some(struct control_call *c, int fd)
{
	ssize_t n =
		c->out.size ? send(fd, c->out.data, c->out.size, MSG_NOSIGNAL | MSG_DONTWAIT) : 0;

	if (c->out.failed || (n < 0 && errno != EAGAIN))
		return false;
	if (n > 0) {
		c->out.size -= n;
		memmove(c->out.data, c->out.data + n, c->out.size);
	}
	return c->out.size > 0 || !c->hang_up;
}

static bool receive_some(struct control_call *c, int fd)
{
	void *room = buffer_reserve(&c->in, 4 * KIB);
	ssize_t n = room ? recv(fd, room, c->in.capacity - c->in.size, MSG_DONTWAIT) : 0;

	if (n > 0)
		c->in.size += n;
	return n > 0 || (n < 0 && errno == EAGAIN);
}

static int on_ready(sd_event_source *source, int fd, _unused_ uint32_t events, void *userdata)
{
	_cleanup_json_ struct json_object *message = NULL;
	struct control_call *c = userdata;
	uint32_t awaited = 0;
	int r;

	sd_event_source_get_io_events(source, &awaited);
	if (!(awaited == EPOLLOUT ? send_some(c, fd) : receive_some(c, fd))) {
		close_connection(c);
		return 0;
	}
	DL_DELETE(c->server->connections, c);
	DL_APPEND(c->server->connections, c);
	/* The next call is not read until the last reply has been. */
	if (c->out.size > 0)
		return 0;

	r = control_decode(&c->in, &message);
	if (r > 0)
		dispatch(c, message);
	else if (r < 0)
		refuse(c, r, r == -ENOMEM ? "out of memory" : "a call must be a JSON object");
	else if (c->in.size > MAX_CALL_BYTES)
		refuse(c, -EMSGSIZE, "a call must be shorter than 1 MiB");
	else
		sd_event_source_set_io_events(source, EPOLLIN);
	return 0;
}

static bool make_room(struct control_server *server)
{
	struct control_call *c = server->connections;

	if (server->n_connections < MAX_CONNECTIONS)
		return true;
	while (c && c->in_progress)
		c = c->next;
	if (c)
		close_connection(c);
	return c;
}

static int on_connection(sd_event_source *source, int listen_fd, _unused_ uint32_t events,
			 void *userdata)
{
	_cleanup_close_ int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct control_server *server = userdata;
	struct control_call *c = fd >= 0 && make_room(server) ? calloc(1, sizeof(*c)) : NULL;

	if (!c || sd_event_add_io(sd_event_source_get_event(source), &c->source, fd, EPOLLIN,
				  on_ready, c) < 0) {
		free(c);
		return 0;
	}
	sd_event_source_set_io_fd_own(c->source, true);
	fd = -1;
	c->server = server;
	DL_APPEND(server->connections, c);
	server->n_connections++;
	return 0;
}

int control_server_new(sd_event *loop, int listen_fd, const struct control_method *methods,
		       void *context, struct control_server **ret, struct error *err)
{
	_cleanup_(control_server_freep) struct control_server *server = calloc(1, sizeof(*server));
	int r = server ? sd_event_add_io(loop, &server->listener, listen_fd, EPOLLIN, on_connection,
					 server) :
			 -ENOMEM;

	if (r < 0) {
		close(listen_fd);
		return error_set(err, r, "cannot watch the control socket");
	}
	sd_event_source_set_io_fd_own(server->listener, true);
	server->methods = methods;
	server->context = context;
	*ret = take_ptr(server);
	return 0;
}

void control_server_guard(struct control_server *server, control_guard *guard)
{
	server->guard = guard;
}

void control_server_free(struct control_server *server)
{
	struct control_call *c, *next;

	if (!server)
		return;
	DL_FOREACH_SAFE(server->connections, c, next) {
		send_some(c, sd_event_source_get_io_fd(c->source));
		close_connection(c);
	}
	sd_event_source_disable_unref(server->listener);
	free(server);
}
