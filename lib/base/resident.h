/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* resident.h: how much of a process is in memory. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* 0 if it cannot be read. */
uint64_t resident_bytes(pid_t pid);
