/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * census.h: runs the BPF program that visits every thread. It reads their stacks, whose pages may
 * be in swap or in a file that never answers, so it has a thread of its own. Not thread-safe.
 */
#pragma once

#include <stdint.h>

struct census;

/* Borrows the descriptor of the program's link. */
int census_new(int link_fd, struct census **ret);
/* Accepts NULL. Does not wait for a census that is stuck. */
void census_free(struct census *census);

/* A whole one on the caller's thread, for when the programs are paused and read no stack. */
int census_take_now(struct census *census);

/* What is left of an earlier one is dropped. */
void census_begin(struct census *census);
/*
 * Never blocks. Returns 1 if it is to be called again after the programs' ring has been read, 0
 * when the census is through, and -ETIMEDOUT if it is stuck.
 */
int census_advance(struct census *census, uint64_t now_ns);
/* Readable when census_advance() has something to do. */
int census_fd(const struct census *census);
