/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tool.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"

int tool_run(const char *const *argv)
{
	sighandler_t handler;
	struct error err;
	int status, r;
	pid_t pid;

	r = posix_spawnp(&pid, argv[0], NULL, NULL, (char *const *)argv, environ);
	if (r != 0) {
		error_set(&err, -r, "cannot run %s", argv[0]);
		return command_fail(&err);
	}
	handler = signal(SIGINT, SIG_IGN);
	r = TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	signal(SIGINT, handler);
	return r > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
