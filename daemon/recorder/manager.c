/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "manager.h"

#include <signal.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/file.h"
#include "control/server.h"
#include "reload.h"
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
	return prepare_store(manager, store, err);
}

int manager_run(struct manager *manager, struct error *err)
{
	int r = governor_start(manager);

	if (r < 0)
		return error_set(err, r, "cannot set a timer");
	reload_start_sessions(manager);
	r = sd_event_loop(manager->loop);
	return r < 0 ? error_set(err, r, "the event loop failed") : 0;
}

void manager_done(struct manager *manager)
{
	control_server_free(manager->control);
	governor_done(&manager->governor);
	sd_event_unref(manager->loop);
	config_done(&manager->config);
}
