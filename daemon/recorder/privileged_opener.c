/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "privileged_opener.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/capabilities.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "opener_channel.h"
#include "opener_child.h"

DEFINE_CLEANUP(struct privileged_opener *, privileged_opener_free)

/* Returns the descriptor that came with the reply, 0 if none did, or a negative errno. */
static int receive_reply(int socket_fd)
{
	struct opener_fds opened;
	int reply, r = opener_receive(socket_fd, &reply, sizeof(reply), &opened);

	if (r < 0)
		return r;
	return opened.count ? opened.fds[0] : reply;
}

static int open_through_child(const struct perf_opener *base, const struct perf_open_request *asked)
{
	struct privileged_opener *opener = container_of(base, struct privileged_opener, opener);
	LOCK_SCOPE(&opener->lock);
	struct perf_open_request request = *asked;
	struct opener_fds fds = {};
	int r;

	if (request.group_fd >= 0)
		fds.fds[fds.count++] = request.group_fd;
	if (request.is_cgroup)
		fds.fds[fds.count++] = request.pid;
	else if (request.pid == 0)
		request.pid = gettid();
	r = opener_send(opener->socket_fd, &request, sizeof(request), &fds);
	return r < 0 ? r : receive_reply(opener->socket_fd);
}

static int start_child(struct privileged_opener *opener)
{
	struct probe_types probes = { -1, -1 };
	int ends[2], r;

	file_read_int(AT_FDCWD, "/sys/bus/event_source/devices/kprobe/type", &probes.kprobe);
	file_read_int(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", &probes.uprobe);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return negative_errno();
	opener->socket_fd = ends[0];
	opener->pid = _Fork(); /* the child needs none of libc's state put in order */
	if (opener->pid == 0)
		opener_child_run(ends[1], &probes);
	r = opener->pid < 0 ? negative_errno() : 0;
	close(ends[1]);
	return r < 0 ? r : receive_reply(opener->socket_fd);
}

int privileged_opener_new(struct privileged_opener **ret, struct error *err)
{
	_cleanup_(privileged_opener_freep) struct privileged_opener *opener =
		malloc(sizeof(*opener));
	int r;

	if (!opener)
		return error_oom(err);
	*opener = (struct privileged_opener){
		.opener = { .open = open_through_child },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.socket_fd = -1,
	};
	r = start_child(opener);
	if (r < 0)
		return error_set(err, r, "cannot start the process that opens events");
	r = capabilities_keep_only(~CAPABILITY_BIT(CAP_SYS_ADMIN));
	if (r < 0)
		return error_set(err, r, "cannot give up CAP_SYS_ADMIN");
	*ret = take_ptr(opener);
	return 0;
}

void privileged_opener_free(struct privileged_opener *opener)
{
	if (!opener)
		return;
	closep(&opener->socket_fd);
	if (opener->pid > 0) {
		kill(opener->pid, SIGCONT); /* a stopped child would never see the hang-up */
		TEMP_FAILURE_RETRY(waitpid(opener->pid, NULL, 0));
	}
	free(opener);
}
