/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "service.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "base/capabilities.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/resident.h"
#include "base/text.h"
#include "control/server.h"
#include "event/tracepoint.h"
#include "log.h"
#include "manager.h"
#include "privileged_opener.h"
#include "record/checkup.h"
#include "supervision.h"

#define RUNTIME_DIRECTORY "/run/perfkeep/"

int service_init(struct service *service, struct error *err)
{
	if (!capability_held(CAP_SYS_ADMIN))
		return 0;
	tracepoint_retain_tracefs();
	return privileged_opener_new(&service->opener, err);
}

static int on_opener_gone(sd_event_source *source, _unused_ int fd, _unused_ uint32_t events,
			  void *userdata)
{
	struct error err;

	error_say(&err, -EPIPE, "the process that opens events has died");
	manager_fail(userdata, &err);
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static void log_problems(const struct perf_opener *opener)
{
	_cleanup_json_ struct json_object *problems = checkup_problems(opener);

	for (size_t i = 0; i < json_length(problems); i++)
		log_message(LOG_WARNING, NULL, "%s",
			    json_object_get_string(json_object_array_get_idx(problems, i)));
}

int service_attach(struct service *service, struct manager *manager, struct error *err)
{
	int r = 0;

	manager->service = service;
	manager->opener = service->opener ? &service->opener->opener : &perf_opener_direct;
	if (service->opener)
		r = sd_event_add_io(manager->loop, &service->opener_watch,
				    service->opener->socket_fd, EPOLLRDHUP, on_opener_gone,
				    manager);
	if (r >= 0 && getenv("NOTIFY_SOCKET"))
		r = supervision_new(manager, &service->supervision);
	if (r < 0)
		return error_set(err, r, "cannot set up the event loop");
	log_problems(manager->opener);
	return 0;
}

int service_listen(const char *path, struct error *err)
{
	int fd = SD_LISTEN_FDS_START, n_passed = sd_listen_fds(false);

	if (n_passed == 0) {
		if (text_after(path, RUNTIME_DIRECTORY))
			mkdir(RUNTIME_DIRECTORY, 0750);
		return control_listen(path, err);
	}
	/* Access rests on the socket's file mode, which no other kind has. */
	if (n_passed != 1 || sd_is_socket_unix(fd, SOCK_STREAM, true, NULL, 0) <= 0)
		return error_say(err, -EINVAL, "systemd must pass one Unix stream socket");
	if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
		return error_errno(err, "cannot use the socket that systemd passed");
	return fd;
}

void service_stop_listening(const char *path)
{
	if (sd_listen_fds(false) == 0)
		unlink(path);
}

void service_done(struct service *service)
{
	supervision_free(service->supervision);
	sd_event_source_disable_unref(service->opener_watch);
	privileged_opener_free(service->opener);
}

uint64_t service_cpu_ns(const struct service *service)
{
	uint64_t cpu_ns = clock_now_ns(CLOCK_PROCESS_CPUTIME_ID);
	clockid_t clock;

	if (service->opener && clock_getcpuclockid(service->opener->pid, &clock) == 0)
		cpu_ns += clock_now_ns(clock);
	return cpu_ns;
}

uint64_t service_resident_bytes(const struct service *service)
{
	return resident_bytes(getpid()) +
	       (service->opener ? resident_bytes(service->opener->pid) : 0);
}
