/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * privileged_opener.h: a child process that keeps CAP_SYS_ADMIN to open perf events and load BPF
 * programs, so that the daemon, which parses other programs' files, can do without. Debian's kernel
 * accepts nothing less.
 */
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include "capture/perf_opener.h"

struct error;

struct privileged_opener {
	struct perf_opener opener;
	pthread_mutex_t lock; /* one request at a time */
	int socket_fd; /* hangs up if the child dies, and the child exits if it is closed */
	pid_t pid;
};

/* Forks the child, then takes CAP_SYS_ADMIN from this process. Call it before any thread starts. */
int privileged_opener_new(struct privileged_opener **ret, struct error *err);
/* Waits for the child to exit. Accepts NULL. */
void privileged_opener_free(struct privileged_opener *opener);
