/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/json.h"
#include "governor.h"
#include "session.h"

void session_describe_failure(const struct session *session, struct json_object *out)
{
	const struct error *failure = &session->failure;

	if (!failure->code)
		return;
	json_set_text(out, "error", failure->message);
	json_set_text(out, "remedy", failure->remedy[0] ? failure->remedy : NULL);
}

static struct json_object *describe_recording(const struct session *session)
{
	struct recording_status status;
	struct json_object *out;

	recording_status(session->recording, &status);
	out = recording_status_to_json(&status);
	governor_describe_session(session, out);
	triggers_describe(&session->triggers, out);
	if (session->save_failure.code)
		json_append(json_get(out, "notes", json_type_array),
			    json_new_text(session->save_failure.message));
	return out;
}

static struct json_object *describe_idle(const struct session *session)
{
	struct json_object *out = json_object_new_object();
	/* It counts as failed during a retry too. */
	const char *state = session->failure.code ? "failed" : "starting";

	json_set_text(out, "state", session->stopping ? "stopping" : state);
	session_describe_failure(session, out);
	return out;
}

struct json_object *session_describe(struct session *session)
{
	struct json_object *out =
		session->recording ? describe_recording(session) : describe_idle(session);

	json_set_text(out, "name", session->name);
	json_set_bool(out, "configured", session->configured);
	json_set(out, "options", recording_options_to_json(&session->options));
	return out;
}
