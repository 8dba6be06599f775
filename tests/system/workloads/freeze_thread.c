/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* freeze_thread TID: holds one thread still while the others run, until its process is killed. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
	pid_t tid = argc > 1 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
	int status;

	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0 ||
	    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) < 0) {
		perror("ptrace");
		return EXIT_FAILURE;
	}
	while (waitpid(tid, &status, __WALL) == tid && WIFSTOPPED(status))
		;
	return EXIT_SUCCESS;
}
