/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "manager.h"

#include <signal.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/perf_opener.h"
#include "control/server.h"
#include "session.h"
#include "store/layout.h"

static int prepare_store(struct manager *manager, const char *store, struct error *err)
{
	static const char version[] = { '0' + STORE_VERSION, '\n' };
	_cleanup_close_ int created_fd = directory_create(AT_FDCWD, store, 0750), fd = -1;
	int r;

	if (created_fd < 0 || !realpath(store, manager->store))
		return error_set(err, created_fd < 0 ? created_fd : negative_errno(),
				 "cannot create the store %s", store);
	snprintf(manager->symbols, sizeof(manager->symbols), "%s/" STORE_SYMBOLS, manager->store);
	fd = store_open(store, err);
	if (fd < 0)
		return fd;
	r = faccessat(fd, "version", F_OK, 0) == 0 ?
		    0 :
		    file_replace(fd, "version", version, sizeof(version), 0640);
	return r < 0 ? error_set(err, r, "cannot write to the store %s", store) : 0;
}

void manager_exit_if_stopped(struct manager *manager)
{
	if (manager->stopping && !manager->sessions)
		sd_event_exit(manager->loop, 0);
}

static int on_stop_signal(_unused_ sd_event_source *source,
			  _unused_ const struct signalfd_siginfo *info, void *userdata)
{
	struct manager *manager = userdata;
	struct session *session, *next;

	manager->stopping = true;
	DL_FOREACH_SAFE(manager->sessions, session, next)
		session_request(session, RECORDING_STOP, NULL);
	manager_exit_if_stopped(manager);
	return 0;
}

static int watch_signals(struct manager *manager)
{
	sigset_t signals;
	int r;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	r = sd_event_add_signal(manager->loop, NULL, SIGTERM, on_stop_signal, manager);
	return r < 0 ? r :
		       sd_event_add_signal(manager->loop, NULL, SIGINT, on_stop_signal, manager);
}

int manager_init(struct manager *manager, const char *store, struct error *err)
{
	int r = sd_event_new(&manager->loop);

	if (r >= 0)
		r = watch_signals(manager);
	if (r < 0)
		return error_set(err, r, "cannot set up the event loop");
	manager->opener = &perf_opener_direct;
	manager->started_ns = clock_now_ns(CLOCK_MONOTONIC);
	return prepare_store(manager, store, err);
}

int manager_run(struct manager *manager, struct error *err)
{
	struct config_session *configured;
	int r;

	DL_FOREACH(manager->config.sessions, configured) {
		r = session_start(manager, configured->name, &configured->options, NULL, err);
		if (r < 0)
			return r;
	}
	r = sd_event_loop(manager->loop);
	return r < 0 ? error_set(err, r, "the event loop failed") : 0;
}

void manager_done(struct manager *manager)
{
	control_server_free(manager->control);
	sd_event_unref(manager->loop);
	config_done(&manager->config);
}
