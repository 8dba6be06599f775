/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "manager.h"

#include <signal.h>
#include <utlist.h>

#include "base/clock.h"
#include "control/server.h"
#include "keeper.h"
#include "reload.h"
#include "session.h"

void manager_exit_if_stopped(struct manager *manager)
{
	if (manager->stopping && !manager->sessions && !keeper_has_errands(manager->keeper))
		sd_event_exit(manager->loop, 0);
}

void manager_stop(struct manager *manager)
{
	struct session *session;

	manager->stopping = true;
	DL_FOREACH(manager->sessions, session)
		session_request(session, RECORDING_STOP, NULL);
	manager_exit_if_stopped(manager);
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

static int watch_signals(struct manager *manager)
{
	static const int numbers[] = { SIGTERM, SIGINT, SIGHUP };
	sigset_t signals;
	int r = 0;

	sigemptyset(&signals);
	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(numbers); i++) {
		sigaddset(&signals, numbers[i]);
		sigprocmask(SIG_BLOCK, &signals, NULL);
		r = sd_event_add_signal(manager->loop, NULL, numbers[i], on_signal, manager);
	}
	return r;
}

int manager_init(struct manager *manager, const char *store, struct error *err)
{
	int r = sd_event_new(&manager->loop);

	if (r >= 0)
		r = watch_signals(manager);
	if (r < 0)
		return error_set(err, r, "cannot set up the event loop");
	manager->started_ns = clock_now_ns(CLOCK_MONOTONIC);
	return keeper_new(manager, store, &manager->keeper, err);
}

int manager_run(struct manager *manager, struct error *err)
{
	int r = governor_start(manager);

	if (r < 0)
		return error_set(err, r, "cannot set a timer");
	reload_start_sessions(manager);
	r = sd_event_loop(manager->loop);
	return r < 0 ? error_set(err, r, "the event loop failed") :
		       keeper_verdict(manager->keeper, err);
}

void manager_done(struct manager *manager)
{
	keeper_free(manager->keeper);
	control_server_free(manager->control);
	governor_done(&manager->governor);
	sd_event_unref(manager->loop);
	config_done(&manager->config);
}
