/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * opener_channel.h: fixed-size messages with descriptors, between the daemon and its opener.
 *
 * A request to open an event comes with the descriptors that it names: the group's, then the
 * cgroup's. A reply is an int, 0 with the descriptors that were asked for or a negative errno. A
 * list comes before its reply, as a struct bpf_function for each entry and one of length 0.
 */
#pragma once

#include <stddef.h>

#include "capture/perf_opener.h"

#define OPENER_MAX_FDS OFF_CPU_FDS

enum opener_job {
	OPENER_OPEN_EVENT,
	OPENER_LOAD_OFF_CPU,
	OPENER_LIST_BPF_FUNCTIONS,
};

struct opener_request {
	enum opener_job job;
	struct perf_open_request event;
	struct off_cpu_settings off_cpu;
};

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
