/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot.h"

#include <inttypes.h>

#include "keeper.h"
#include "log.h"
#include "manager.h"
#include "session.h"

struct snapshot {
	struct keeper_errand errand;
	struct control_call *call;
	struct session_name session;
	bool is_stranger; /* no session has the name, though the store may */
	uint64_t n_sealed_before;
	struct error seal_failure;
	struct pin_request request;
	struct pin_result result;
};

static int pin(struct keeper_errand *errand, struct retention *retention, struct error *err)
{
	struct snapshot *s = container_of(errand, struct snapshot, errand);
	int r = retention_pin(retention, &s->request, &s->result, err);

	if (r < 0)
		return r;
	if (s->seal_failure.code < 0)
		return error_say(err, s->seal_failure.code,
				 "only what was sealed before is pinned: %s",
				 s->seal_failure.message);
	if (s->result.n_segments > 0)
		return 0;
	if (s->result.n_refused > 0)
		return error_say(
			err, -EDQUOT,
			"the newest segment is sealed, but not pinned: it exceeds max-pinned");
	if (s->is_stranger)
		return error_say(err, -ENOENT,
				 "there is no session \"%s\", nor a segment of it from the last %s",
				 s->session.text, format_duration(s->request.last_ns).text);
	return error_say(err, -ENODATA, "%s has recorded nothing in the last %s", s->session.text,
			 format_duration(s->request.last_ns).text);
}

static int release(struct keeper_errand *errand, struct retention *retention, struct error *err)
{
	struct snapshot *s = container_of(errand, struct snapshot, errand);

	return retention_release(retention, s->session.text, &s->result, err);
}

static void answer(struct keeper_errand *errand, const struct error *err)
{
	_cleanup_free_ struct snapshot *s = container_of(errand, struct snapshot, errand);
	struct json_object *reply;

	if (err) {
		log_failure(s->session.text, err);
		control_call_fail(s->call, err);
		return;
	}
	log_message(LOG_INFO, s->session.text, "segments %s: %" PRIu64 ", %s",
		    errand->run == pin ? "pinned" : "released", s->result.n_segments,
		    format_size(s->result.size_bytes).text);
	reply = json_object_new_object();
	json_set_u64(reply, "segments", s->result.n_segments);
	json_set_u64(reply, "bytes", s->result.size_bytes);
	json_set_u64(reply, "start_ns", s->result.start_ns);
	json_set_u64(reply, "left_out", s->result.n_refused);
	control_call_reply(s->call, reply);
}

/* Answers the call if it fails. */
static struct snapshot *snapshot_new(struct manager *manager, const char *session,
				     struct control_call *call)
{
	struct snapshot *s = NULL;
	struct error err;

	if (session_name_check(session, &err) == 0 && !(s = calloc(1, sizeof(*s))))
		error_oom(&err);
	if (!s) {
		control_call_fail(call, &err);
		return NULL;
	}
	s->errand.done = answer;
	s->call = call;
	snprintf(s->session.text, sizeof(s->session.text), "%s", session);
	keeper_hold(manager->keeper);
	return s;
}

static uint64_t count_sealed(const struct session *session)
{
	struct recording_status status = {};

	if (session->recording)
		recording_status(session->recording, &status);
	return status.disk.n_sealed;
}

static void pin_sealed(struct session *session, void *context, const struct error *err)
{
	struct snapshot *s = context;
	uint64_t n_sealed = count_sealed(session);

	/* What the rings held may be older than the time asked for, and is kept all the same. */
	s->request.n_newest = n_sealed - MIN(s->n_sealed_before, n_sealed);
	if (err)
		s->seal_failure = *err;
	keeper_submit(session->manager->keeper, &s->errand);
}

void snapshot_take(struct manager *manager, const char *name, uint64_t last_ns,
		   struct control_call *call)
{
	struct snapshot *s = snapshot_new(manager, name, call);
	struct session *session = session_find(manager, name);

	if (!s)
		return;
	s->errand.run = pin;
	s->is_stranger = !session;
	s->request = (struct pin_request){ .session = s->session.text, .last_ns = last_ns };
	if (!session || session_has_failed(session) || session->stopping) {
		keeper_submit(manager->keeper, &s->errand);
		return;
	}
	s->n_sealed_before = count_sealed(session);
	session_request_then(session, RECORDING_ROTATE, pin_sealed, s);
}

void snapshot_handle_take(void *context, struct control_call *call, struct json_object *parameters)
{
	snapshot_take(context, json_get_text(parameters, "name") ?: "",
		      json_get_u64(parameters, "last_ns") ?: PIN_DEFAULT_LAST_NS, call);
}

void snapshot_handle_release(void *context, struct control_call *call,
			     struct json_object *parameters)
{
	struct manager *manager = context;
	struct snapshot *s = snapshot_new(manager, json_get_text(parameters, "name") ?: "", call);

	if (!s)
		return;
	s->errand.run = release;
	keeper_submit(manager->keeper, &s->errand);
}
