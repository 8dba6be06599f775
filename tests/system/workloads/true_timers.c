/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Preloaded before libfaketime, which moves the deadlines of monotonic timerfds too, even when it
 * is told to leave that clock alone.
 */
#include <sys/syscall.h>
#include <unistd.h>

int timerfd_settime(int fd, int flags, const void *value, void *old);

int timerfd_settime(int fd, int flags, const void *value, void *old)
{
	return (int)syscall(SYS_timerfd_settime, fd, flags, value, old);
}
