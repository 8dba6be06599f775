/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "reload.h"

#include <utlist.h>

#include "control/server.h"
#include "keeper.h"
#include "log.h"
#include "manager.h"
#include "options_meaning.h"
#include "session.h"

struct pending_reload {
	struct control_call *call;
	struct json_object *reply;
	struct pending_reload *next;
};

static void restore_session(struct manager *manager, const char *name)
{
	const struct config_session *configured = config_find_session(&manager->config, name);
	_cleanup_(saved_session_done) struct saved_session saved = {};
	struct error err;
	int r = saved_session_read(manager->store, name, &saved, &err);

	if (r == 0 && saved.configured && !configured) {
		r = saved_session_remove(manager->store, name, &err);
	} else if (r == 0) {
		if (saved.configured) {
			json_object_put(saved.options);
			saved.options = recording_options_to_json(&configured->options);
		} else if (configured) {
			log_message(LOG_NOTICE, name,
				    "\"perfkeep start\" overrides its configuration until stopped");
		}
		r = session_run(manager, name, &saved, NULL, &err);
	}
	if (r < 0)
		log_failure(name, &err);
}

static void run_configured(struct manager *manager, const struct config_session *configured)
{
	struct error err;

	if (session_run_configured(manager, configured, NULL, &err) < 0)
		log_failure(configured->name, &err);
}

void reload_start_sessions(struct manager *manager)
{
	_cleanup_(directory_names_done) struct directory_names saved = {};
	const struct config_session *configured;
	int r = saved_session_list(manager->store, &saved);

	if (r < 0)
		log_message(LOG_ERR, NULL, "cannot list the saved sessions: %s", error_text(r));
	for (size_t i = 0; i < saved.count; i++)
		restore_session(manager, saved.names[i]);
	DL_FOREACH(manager->config.sessions, configured)
		if (!session_find(manager, configured->name))
			run_configured(manager, configured);
}

static bool is_unchanged(const struct config *before, const struct config_session *now)
{
	const struct config_session *old = config_find_session(before, now->name);

	return old && options_mean_the_same(&old->options, &now->options);
}

/* A session that fails already, for an event that the host lacks, does not hold up the rest. */
static int check_changes(const struct manager *manager, const struct config *config,
			 struct error *err)
{
	const struct config_session *configured;

	DL_FOREACH(config->sessions, configured) {
		int r = is_unchanged(&manager->config, configured) ?
				0 :
				config_session_check_events(configured, err);

		if (r < 0)
			return r;
	}
	return 0;
}

static void note_change(struct json_object *changes, const char *name, const char *change)
{
	struct json_object *entry = json_append(changes, json_object_new_object());

	json_set_text(entry, "name", name);
	json_set_text(entry, "change", change);
}

static void apply_changes(struct manager *manager, const struct config *before,
			  struct json_object *changes)
{
	const struct config_session *configured;
	struct session *session;

	DL_FOREACH(manager->sessions, session) {
		if (session->configured && !session->stopping &&
		    !config_find_session(&manager->config, session->name)) {
			note_change(changes, session->name, "stopped");
			session_request(session, RECORDING_STOP, NULL);
		}
	}
	DL_FOREACH(manager->config.sessions, configured) {
		session = session_find(manager, configured->name);
		if (is_unchanged(before, configured)) {
			note_change(changes, configured->name,
				    session ? "unchanged" : "left stopped");
			if (session && session_has_failed(session))
				session_retry(session, NULL);
		} else {
			note_change(changes, configured->name, session ? "restarted" : "started");
			run_configured(manager, configured);
		}
	}
}

static int reload(struct manager *manager, struct json_object *changes, struct error *err)
{
	_cleanup_(config_done) struct config other = {};
	struct config loaded;
	int r = manager->stopping ? error_say(err, -ESHUTDOWN, "the daemon is stopping") :
				    config_load(manager->config_path, &other, err);

	if (r == 0)
		r = check_changes(manager, &other, err);
	if (r < 0)
		return r;
	loaded = other;
	other = manager->config;
	manager->config = loaded;
	apply_changes(manager, &other, changes);
	governor_review(manager);
	keeper_run_now(manager->keeper);
	return 0;
}

void reload_begin(struct manager *manager, struct control_call *call)
{
	_cleanup_free_ struct pending_reload *pending = malloc(sizeof(*pending));
	_cleanup_json_ struct json_object *reply = json_object_new_object();
	struct json_object *changes = json_set(reply, "sessions", json_object_new_array());
	struct error *failure = &manager->reload_failure;

	failure->code = pending ? reload(manager, changes, failure) : error_oom(failure);
	if (failure->code < 0) {
		control_call_fail(call, failure);
		error_prefix(failure, "the configuration was not reloaded");
		log_failure(NULL, failure);
		return;
	}
	log_message(LOG_INFO, NULL, "reloaded %s", manager->config_path);
	*pending = (struct pending_reload){ call, take_ptr(reply), manager->reloads };
	manager->reloads = take_ptr(pending);
}

static void add_failures(const struct manager *manager, struct json_object *changes)
{
	for (size_t i = 0; i < json_length(changes); i++) {
		struct json_object *entry = json_object_array_get_idx(changes, i);
		const struct session *session = session_find(manager, json_get_text(entry, "name"));

		if (session)
			session_describe_failure(session, entry);
	}
}

void reload_finish_if_settled(struct manager *manager)
{
	const struct session *session;

	DL_FOREACH(manager->sessions, session)
		if (session->starting || session->stopping)
			return;
	while (manager->reloads) {
		_cleanup_free_ struct pending_reload *pending = manager->reloads;

		manager->reloads = pending->next;
		add_failures(manager, json_get(pending->reply, "sessions", json_type_array));
		control_call_reply(pending->call, pending->reply);
	}
}
