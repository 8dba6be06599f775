/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* child.h: the command that "perfkeep record" runs, held back until its events are open. */
#pragma once

#include <sys/types.h>

struct error;

struct child {
	pid_t pid; /* 0 when there is none */
	int gate_fd;
};

/* Call it before any thread starts, and before signals are blocked or limits raised. */
int child_fork(struct child *child, char **argv, struct error *err);
/* Lets it exec. Fails as execvp() did. */
int child_release(struct child *child, const char *name, struct error *err);
/* Its exit status as a shell gives it, or -1 if it still runs. */
int child_reap(struct child *child);
/* A child that was never released exits without running anything. */
void child_done(struct child *child);
