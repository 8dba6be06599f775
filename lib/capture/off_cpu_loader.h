/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* off_cpu_loader.h: loads and attaches the off-CPU programs: the one step that needs privilege. */
#pragma once

#include "capture/bpf/off_cpu.h"

/* Nothing is pinned: the programs are gone once these descriptors are closed. */
enum off_cpu_fd {
	OFF_CPU_FD_CONTROLS,
	OFF_CPU_FD_RECORDS,
	OFF_CPU_FD_CENSUS,
	OFF_CPU_FD_SWITCH,
	OFF_CPU_FD_ARRIVAL,
	OFF_CPU_FD_WAKEUP,
	OFF_CPU_FD_FORK,
	OFF_CPU_FDS
};

/* They begin paused. -ELIBACC without libbpf, -ENOEXEC in a build without the programs. */
int off_cpu_load(const struct off_cpu_settings *settings, int ret_fds[static OFF_CPU_FDS]);
