/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Bytes sent to the control server, whose methods check a call's parameters and start nothing. */
#include <sys/socket.h>

#include "control/server.h"
#include "fuzz.h"
#include "record/options.h"
#include "store/layout.h"

#define SOCKET_PATH "control"

static sd_event *loop;
static struct control_server *server;

static void start(_unused_ void *context, struct control_call *call, struct json_object *parameters)
{
	_cleanup_(recording_options_done) struct recording_options options = {};
	struct json_object *settings = json_object_object_get(parameters, "options");
	struct error err;

	recording_options_init(&options);
	if (succeeds(session_name_check(json_get_text(parameters, "name") ?: "", &err)) &&
	    succeeds(recording_options_from_json(&options, settings, &err)))
		control_call_reply(call, recording_options_to_json(&options));
	else
		control_call_fail(call, &err);
}

int LLVMFuzzerInitialize(_unused_ int *argc, _unused_ char ***argv)
{
	static const struct control_method methods[] = { { CONTROL_METHOD("Start"), start }, {} };

	assert(sd_event_new(&loop) >= 0);
	assert(control_server_new(loop, control_listen(SOCKET_PATH, NULL), methods, NULL, &server,
				  NULL) == 0);
	return 0;
}

/* As the client reads them. Returns whether all are messages. */
static bool read_replies(struct buffer *replies)
{
	for (;;) {
		_cleanup_json_ struct json_object *reply = NULL;
		int r = control_decode(replies, &reply);
		struct error err;

		if (r <= 0)
			return r == 0 && replies->size == 0;
		control_reply_error(reply, &err);
	}
}

static void converse(const uint8_t *bytes, size_t size, struct buffer *replies)
{
	_cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address;
	ssize_t n;

	assert(control_address(SOCKET_PATH, &address, NULL) == 0);
	assert(connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0);
	assert(file_write_all(fd, bytes, size) == 0 && shutdown(fd, SHUT_WR) == 0);
	/* Until the server hangs up, it must have something to do. */
	do {
		assert(sd_event_run(loop, 0) > 0);
		while ((n = read(fd, buffer_reserve(replies, KIB), KIB)) > 0)
			replies->size += n;
	} while (n < 0 && errno == EAGAIN);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_(buffer_done) struct buffer replies = {}, as_reply = {};

	converse(bytes, size, &replies);
	assert(read_replies(&replies));
	buffer_add(&as_reply, bytes, size);
	read_replies(&as_reply);
	return 0;
}
