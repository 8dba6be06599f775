/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "methods.h"

#include <sys/stat.h>

#include "base/text.h"

#include <utlist.h>

#include "base/clock.h"
#include "introspection.h"
#include "keeper.h"
#include "manager.h"
#include "record/checkup.h"
#include "reload.h"
#include "service.h"
#include "session.h"
#include "snapshot.h"

static int start_session(struct manager *manager, const char *name, struct json_object *settings,
			 struct control_call *call, struct error *err)
{
	const struct config_session *configured = config_find_session(&manager->config, name);
	const struct session *session = session_find(manager, name);
	_cleanup_(recording_options_done) struct recording_options options = {};
	_cleanup_(saved_session_done) struct saved_session wish = {};
	int r;

	if (session && !session->stopping) {
		error_say(err, -EEXIST, "the session %s %s", name,
			  session->failure.code ? "exists, and has failed" : "is running already");
		error_remedy(err, "stop it first, or choose another name");
		return -EEXIST;
	}
	recording_options_init(&options);
	r = recording_options_from_json(&options, settings, err);
	if (r < 0)
		return r;
	if (configured && options.n_settings == 0)
		return session_run_configured(manager, configured, call, err);
	/* A copy, since it goes to another thread. */
	wish.options = recording_options_to_json(&options);
	return session_run(manager, name, &wish, call, err);
}

static void start(void *context, struct control_call *call, struct json_object *parameters)
{
	struct error err;

	if (start_session(context, json_get_text(parameters, "name") ?: "",
			  json_object_object_get(parameters, "options"), call, &err) < 0)
		control_call_fail(call, &err);
}

static void pass_on(struct manager *manager, struct control_call *call,
		    struct json_object *parameters, enum recording_request request)
{
	const char *name = json_get_text(parameters, "name") ?: "";
	struct session *session = session_find(manager, name);
	struct error err;

	if (session) {
		if (request == RECORDING_RESUME && session_has_failed(session))
			session_retry(session, call);
		else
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

static void reload(void *context, struct control_call *call,
		   _unused_ struct json_object *parameters)
{
	reload_begin(context, call);
}

static void describe_daemon(const struct manager *manager, struct json_object *out)
{
	double cpu_seconds = (double)service_cpu_ns(manager->service) / NS_PER_SEC;
	double up_seconds =
		(double)(clock_now_ns(CLOCK_MONOTONIC) - manager->started_ns) / NS_PER_SEC;

	json_set_text(out, "version", PACKAGE_VERSION);
	json_set_u64(out, "pid", getpid());
	json_set(out, "state_dir", json_object_new_string(manager->store));
	json_set_double(out, "uptime_seconds", up_seconds);
	json_set_double(out, "cpu_seconds", cpu_seconds);
	json_set_double(out, "cpu_percent", 100 * cpu_seconds / up_seconds);
	json_set_u64(out, "memory_bytes", service_resident_bytes(manager->service));
	json_set(out, "problems", checkup_problems(manager->opener));
	json_set_text(out, "config", manager->config_path);
	json_set_text(out, "reload_error",
		      manager->reload_failure.code ? manager->reload_failure.message : NULL);
	governor_describe(manager, out);
}

static void status(void *context, struct control_call *call,
		   _unused_ struct json_object *parameters)
{
	struct json_object *reply = json_object_new_object(), *sessions;
	struct manager *manager = context;
	struct session *session;

	describe_daemon(manager, json_set(reply, "daemon", json_object_new_object()));
	json_set(reply, "store", keeper_describe(manager->keeper));
	sessions = json_set(reply, "sessions", json_object_new_array());
	DL_FOREACH(manager->sessions, session)
		json_append(sessions, session_describe(session));
	control_call_reply(call, reply);
}

static void doctor(void *context, struct control_call *call,
		   _unused_ struct json_object *parameters)
{
	struct json_object *reply = json_object_new_object();
	const struct manager *manager = context;

	checkup_run(manager->opener, json_set(reply, "findings", json_object_new_array()));
	control_call_reply(call, reply);
}

const struct control_method daemon_methods[] = {
	{ CONTROL_METHOD("Start"), start },
	{ CONTROL_METHOD("Stop"), stop },
	{ CONTROL_METHOD("Pause"), pause_session },
	{ CONTROL_METHOD("Resume"), resume },
	{ CONTROL_METHOD("Rotate"), rotate },
	{ CONTROL_METHOD("Snapshot"), snapshot_handle_take },
	{ CONTROL_METHOD("Release"), snapshot_handle_release },
	{ CONTROL_METHOD("Status"), status },
	{ CONTROL_METHOD("Doctor"), doctor },
	{ CONTROL_METHOD("Reload"), reload },
	{ VARLINK_SERVICE ".GetInfo", introspection_get_info },
	{ VARLINK_SERVICE ".GetInterfaceDescription", introspection_get_description },
	{},
};

/*
 * The exporter is in our group in order to read the store. Since it faces the network, it may only
 * ask for the status. Its directory tells its user, without a name service that could hang.
 */
int daemon_methods_guard(void *context, uid_t caller, const char *method, struct error *err)
{
	const struct manager *manager = context;
	char path[sizeof(manager->store) + sizeof(STORE_EXPORT)];
	struct stat directory;

	if (caller == 0 || caller == geteuid() || text_equal(method, CONTROL_METHOD("Status")))
		return 0;
	snprintf(path, sizeof(path), "%s/" STORE_EXPORT, manager->store);
	if (stat(path, &directory) == 0 && directory.st_uid == caller)
		return error_say(err, -EACCES, "the exporter's user may only ask for the status");
	return 0;
}
