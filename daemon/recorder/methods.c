/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "methods.h"

#include <utlist.h>

#include "base/clock.h"
#include "base/file.h"
#include "manager.h"
#include "session.h"

static void start(void *context, struct control_call *call, struct json_object *parameters)
{
	_cleanup_(recording_options_done) struct recording_options options = {};
	struct error err;

	recording_options_init(&options);
	if (recording_options_from_json(&options, json_object_object_get(parameters, "options"),
					&err) < 0 ||
	    session_start(context, json_get_text(parameters, "name") ?: "", &options, call, &err) <
		    0)
		control_call_fail(call, &err);
}

static void pass_on(struct manager *manager, struct control_call *call,
		    struct json_object *parameters, enum recording_request request)
{
	const char *name = json_get_text(parameters, "name") ?: "";
	struct session *session = session_find(manager, name);
	struct error err;

	if (session) {
		session_request(session, request, call);
		return;
	}
	error_say(&err, -ENOENT, "there is no session \"%.100s\"", name);
	error_remedy(&err, "\"perfkeep status\" lists the sessions");
	control_call_fail(call, &err);
}

static void stop(void *context, struct control_call *call, struct json_object *parameters)
{
	pass_on(context, call, parameters, RECORDING_STOP);
}

static void pause_session(void *context, struct control_call *call, struct json_object *parameters)
{
	pass_on(context, call, parameters, RECORDING_PAUSE);
}

static void resume(void *context, struct control_call *call, struct json_object *parameters)
{
	pass_on(context, call, parameters, RECORDING_RESUME);
}

static void rotate(void *context, struct control_call *call, struct json_object *parameters)
{
	pass_on(context, call, parameters, RECORDING_ROTATE);
}

static uint64_t resident_bytes(void)
{
	char text[128], *resident;

	if (file_read_value(AT_FDCWD, "/proc/self/statm", text, sizeof(text)) < 0)
		return 0;
	resident = strchr(text, ' ');
	return resident ? strtoull(resident, NULL, 10) * getpagesize() : 0;
}

static void describe_daemon(const struct manager *manager, struct json_object *out)
{
	double cpu_seconds = (double)clock_now_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_SEC;
	double up_seconds =
		(double)(clock_now_ns(CLOCK_MONOTONIC) - manager->started_ns) / NS_PER_SEC;

	json_set_text(out, "version", PACKAGE_VERSION);
	json_set_u64(out, "pid", getpid());
	json_set(out, "state_dir", json_object_new_string(manager->store));
	json_set_double(out, "uptime_seconds", up_seconds);
	json_set_double(out, "cpu_seconds", cpu_seconds);
	json_set_double(out, "cpu_percent", 100 * cpu_seconds / up_seconds);
	json_set_u64(out, "memory_bytes", resident_bytes());
}

static void status(void *context, struct control_call *call,
		   _unused_ struct json_object *parameters)
{
	struct json_object *reply = json_object_new_object(), *sessions;
	struct manager *manager = context;
	struct session *session;

	describe_daemon(manager, json_set(reply, "daemon", json_object_new_object()));
	sessions = json_set(reply, "sessions", json_object_new_array());
	DL_FOREACH(manager->sessions, session)
		json_append(sessions, session_describe(session));
	control_call_reply(call, reply);
}

const struct control_method daemon_methods[] = {
	{ CONTROL_METHOD("Start"), start },
	{ CONTROL_METHOD("Stop"), stop },
	{ CONTROL_METHOD("Pause"), pause_session },
	{ CONTROL_METHOD("Resume"), resume },
	{ CONTROL_METHOD("Rotate"), rotate },
	{ CONTROL_METHOD("Status"), status },
	{},
};
