/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "main_loop.h"

#include <signal.h>
#include <utlist.h>

#include "base/clock.h"
#include "control/server.h"
#include "keeper.h"
#include "manager.h"
#include "reload.h"
#include "session.h"
#include "signals.h"
#include "snapshot.h"

static void tell_keeper(struct session *session)
{
	keeper_hear(session->manager->keeper);
}

static void take_snapshot(struct session *session)
{
	snapshot_take(session->manager, session->name, PIN_DEFAULT_LAST_NS, NULL);
}

static const struct session_listener listener = {
	.has_news = tell_keeper,
	.is_under_pressure = take_snapshot,
};

static void wind_down(struct manager *manager)
{
	struct session *session;

	DL_FOREACH(manager->sessions, session)
		if (!session->stopping)
			session_request(session, RECORDING_STOP, NULL);
	if (!manager->sessions && !keeper_has_errands(manager->keeper))
		sd_event_exit(manager->loop, 0);
}

static int after_turn(_unused_ sd_event_source *source, void *userdata)
{
	struct manager *manager = userdata;

	reload_finish_if_settled(manager);
	if (manager->stopping)
		wind_down(manager);
	return 0;
}

static int on_signal(_unused_ sd_event_source *source, const struct signalfd_siginfo *info,
		     void *userdata)
{
	if (info->ssi_signo == SIGHUP)
		reload_begin(userdata, NULL);
	else
		manager_stop(userdata);
	return 0;
}

int main_loop_init(struct manager *manager, const char *store, struct error *err)
{
	int r = sd_event_new(&manager->loop);

	if (r >= 0)
		r = signals_watch(manager->loop, on_signal, manager);
	if (r >= 0)
		r = sd_event_add_post(manager->loop, NULL, after_turn, manager);
	if (r < 0)
		return error_set(err, r, "cannot set up the event loop");
	manager->listener = &listener;
	manager->started_ns = clock_now_ns(CLOCK_MONOTONIC);
	return keeper_new(manager, store, &manager->keeper, err);
}

int main_loop_run(struct manager *manager, struct error *err)
{
	int r = governor_start(manager);

	if (r < 0)
		return error_set(err, r, "cannot set a timer");
	reload_start_sessions(manager);
	r = sd_event_loop(manager->loop);
	if (r < 0)
		return error_set(err, r, "the event loop failed");
	*err = manager->failure;
	return err->code;
}

void main_loop_done(struct manager *manager)
{
	keeper_free(manager->keeper);
	control_server_free(manager->control);
	governor_done(&manager->governor);
	sd_event_unref(manager->loop);
	config_done(&manager->config);
}
