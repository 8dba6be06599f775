/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/thread.h"

#include <signal.h>

int thread_start(const char *name, void *(*run)(void *), void *argument, pthread_t *ret)
{
	sigset_t all, previous;
	int r;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	r = pthread_create(ret, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (r == 0)
		pthread_setname_np(*ret, name);
	return -r;
}
