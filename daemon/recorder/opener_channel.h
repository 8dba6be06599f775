/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * opener_channel.h: fixed-size messages with descriptors, between the daemon and its opener.
 *
 * A request is a struct perf_open_request, followed by the descriptors that it names: the group's,
 * then the cgroup's. A reply is an int, 0 with the event's descriptor or a negative errno.
 */
#pragma once

#include <stddef.h>

#define OPENER_MAX_FDS 2

struct opener_fds {
	int fds[OPENER_MAX_FDS];
	size_t count;
};

int opener_send(int socket_fd, const void *message, size_t size, const struct opener_fds *fds);
/*
 * Returns 0, -EPIPE once the other end has gone, -EBADMSG for a message of another size, or -EMFILE
 * if descriptors were left behind. The caller closes *ret_fds whatever the result.
 */
int opener_receive(int socket_fd, void *ret_message, size_t size, struct opener_fds *ret_fds);
void opener_fds_close(struct opener_fds *fds);
