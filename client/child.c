/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "child.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/error.h"

static _Noreturn void wait_and_exec(int gate_fd, char **argv)
{
	int code = 0;

	if (TEMP_FAILURE_RETRY(read(gate_fd, &code, 1)) == 1) {
		execvp(argv[0], argv);
		code = -errno;
		send(gate_fd, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(127);
}

int child_fork(struct child *child, char **argv, struct error *err)
{
	int gate[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return error_errno(err, "cannot start %s", argv[0]);
	/* If our parent had us ignore it, there would be no status to wait for. */
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (pid == 0) {
		close(gate[0]);
		wait_and_exec(gate[1], argv);
	}
	if (pid < 0)
		error_errno(err, "cannot start %s", argv[0]);
	close(gate[1]);
	*child = (struct child){ .pid = MAX(pid, 0), .gate_fd = gate[0] };
	return pid < 0 ? err->code : 0;
}

int child_release(struct child *child, const char *name, struct error *err)
{
	_cleanup_close_ int gate_fd = take_fd(child->gate_fd);
	int code = 0;

	/* A successful exec closes the other end. */
	send(gate_fd, "", 1, MSG_NOSIGNAL);
	if (TEMP_FAILURE_RETRY(read(gate_fd, &code, sizeof(code))) == sizeof(code))
		return error_set(err, code, "cannot run %s", name);
	return 0;
}

int child_reap(struct child *child)
{
	int status;

	if (!child->pid || waitpid(child->pid, &status, WNOHANG) != child->pid)
		return -1;
	child->pid = 0;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

void child_done(struct child *child)
{
	closep(&child->gate_fd);
}
