/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* opener_child.h: all the code that runs with CAP_SYS_ADMIN once the daemon has started. */
#pragma once

#include <stdint.h>

/* The PMU types of kprobes and uprobes, or -1. Their events patch code, so none is opened. */
struct probe_types {
	int64_t kprobe, uprobe;
};

/*
 * Confines this process and replies with how that went. Then serves requests, and exits when the
 * socket's other end is closed.
 */
void opener_child_run(int socket_fd, const struct probe_types *probes);
