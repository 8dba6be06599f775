/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "privileged_opener.h"

#include <signal.h>
#include <string.h>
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
	struct opener_request request = { OPENER_OPEN_EVENT, .event = *asked };
	struct opener_fds fds = {};
	int r;

	if (request.event.group_fd >= 0)
		fds.fds[fds.count++] = request.event.group_fd;
	if (request.event.is_cgroup)
		fds.fds[fds.count++] = request.event.pid;
	else if (request.event.pid == 0)
		request.event.pid = gettid();
	r = opener_send(opener->socket_fd, &request, sizeof(request), &fds);
	return r < 0 ? r : receive_reply(opener->socket_fd);
}

static int load_through_child(const struct perf_opener *base,
			      const struct off_cpu_settings *settings, int *ret_fds)
{
	struct privileged_opener *opener = container_of(base, struct privileged_opener, opener);
	LOCK_SCOPE(&opener->lock);
	const struct opener_request request = { OPENER_LOAD_OFF_CPU, .off_cpu = *settings };
	struct opener_fds fds = {};
	int reply = 0, r = opener_send(opener->socket_fd, &request, sizeof(request), &fds);

	if (r == 0)
		r = opener_receive(opener->socket_fd, &reply, sizeof(reply), &fds);
	if (r < 0)
		opener_fds_close(&fds);
	memcpy(ret_fds, fds.fds, fds.count * sizeof(int));
	return r ?: reply;
}

static void visit_through_child(const struct perf_opener *base, bpf_function_visitor *visit,
				void *context)
{
	struct privileged_opener *opener = container_of(base, struct privileged_opener, opener);
	LOCK_SCOPE(&opener->lock);
	const struct opener_request request = { .job = OPENER_LIST_BPF_FUNCTIONS };
	struct opener_fds none = {};
	struct bpf_function function;

	if (opener_send(opener->socket_fd, &request, sizeof(request), &none) < 0)
		return;
	while (opener_receive(opener->socket_fd, &function, sizeof(function), &none) == 0 &&
	       function.length)
		visit(context, &function);
	receive_reply(opener->socket_fd);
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
		.opener = { open_through_child, load_through_child, visit_through_child },
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.socket_fd = -1,
	};
	r = start_child(opener);
	if (r < 0)
		return error_set(err, r, "cannot start the process that opens events");
	r = capabilities_keep_only(~(CAPABILITY_BIT(CAP_SYS_ADMIN) | CAPABILITY_BIT(CAP_BPF)));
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
