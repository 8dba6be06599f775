/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* identity.h: what tells a boot from another, and a process from a later one with its pid. */
#pragma once

#include <stdint.h>

#define BOOT_ID_SIZE 40

/* As text. A container may be shown a fixed one. */
int boot_id_read(char ret[static BOOT_ID_SIZE]);
/* When the process started, in ticks of CLOCK_BOOTTIME. stat_path is its "stat" in /proc. */
int process_start_read(int dir_fd, const char *stat_path, uint64_t *ret_ticks);
