/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * sockets.h: which socket a CPU is in. Sockets are numbered from 0 in the order of their package
 * ids, which on Arm servers are offsets into a firmware table.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SOCKETS_MAX 256

struct sockets {
	int root_fd;
	int64_t package_ids[SOCKETS_MAX];
	size_t count;
};

/* Borrows root_fd, which holds sys/. */
void sockets_init(struct sockets *sockets, int root_fd);
/* A socket that had no CPU on line at first gets the next free number. 0 if it cannot be told. */
int sockets_find(struct sockets *sockets, int cpu);
