/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "store_watch.h"

#include <limits.h>
#include <poll.h>
#include <sys/inotify.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "store/layout.h"

/* For a host that has run out of watches, and a store that is not there yet. */
#define UNPROMPTED_LOOK_MS 45000
/* A seal and the next segment's start come as several events. */
#define SETTLE_MS 50

int store_watch_open(void)
{
	int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	return fd < 0 ? negative_errno() : fd;
}

static void watch(int watch_fd, const char *store, const char *relative_path, uint32_t events)
{
	char path[PATH_MAX + sizeof(struct segment_path)];

	snprintf(path, sizeof(path), "%s/%s", store, relative_path);
	inotify_add_watch(watch_fd, path, events | IN_MOVED_TO | IN_DELETE_SELF | IN_ONLYDIR);
}

void store_watch_renew(int watch_fd, const char *store, int store_fd)
{
	_cleanup_free_ struct session_name *sessions = NULL;
	char events[4 * KIB];
	size_t count = 0;

	while (read(watch_fd, events, sizeof(events)) > 0)
		continue;
	watch(watch_fd, store, "", IN_CREATE);
	watch(watch_fd, store, STORE_SESSIONS, IN_CREATE);
	store_list_sessions(store_fd, &sessions, &count);
	for (size_t i = 0; i < count; i++)
		watch(watch_fd, store, segment_path_make(sessions[i].text, "").text, IN_ATTRIB);
}

void store_watch_wait(int watch_fd, int stop_fd)
{
	struct pollfd fds[] = { { stop_fd, POLLIN, 0 }, { watch_fd, POLLIN, 0 } };

	poll(fds, ARRAY_SIZE(fds), UNPROMPTED_LOOK_MS);
	poll(fds, 1, SETTLE_MS);
}
