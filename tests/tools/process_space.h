/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* process_space.h: a live process's code, as the unwinder asks for it. Failures end the process. */
#pragma once

#include <sys/types.h>

#include "unwind/unwinder.h"

#define PROCESS_SPACE_MAX 64

struct process_space {
	pid_t pid;
	int memory_fd;
	struct {
		struct unwind_region region;
		char path[256];
	} mappings[PROCESS_SPACE_MAX];
	size_t count;
};

void process_space_init(struct process_space *space, pid_t pid);
/* For struct unwind_space. A mapping is remembered from when it is first asked for. */
enum unwind_lookup process_space_find(void *space, uint64_t address, struct unwind_region *ret);
/* Prints "PATH+0xFILE_OFFSET". */
void process_space_print(struct process_space *space, uint64_t address);
