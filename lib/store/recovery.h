/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * recovery.h: seals the segments that a crash, a power loss or a failed write left open. It blocks
 * on the disk. Any thread may call it, and being interrupted does no harm.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct error;

/*
 * Keeps every whole batch before the first damage, and removes a file of which nothing reached the
 * disk. Returns 1, or 0 if it was sealed already; -EAGAIN if it is being written; -EMEDIUMTYPE if
 * perfkeep did not write it.
 */
int recovery_seal(int dir_fd, const char *path, struct error *err);
/* Removes a file that a crash left before its first commit. */
void recovery_remove_unnamed(int store_fd, const char *session);

struct session_end {
	uint64_t end_ns; /* of its last segment, since the epoch; 0 if it has none */
	bool crashed; /* the recorder did not seal that segment */
};

/* For a session that is about to start. Reads only the last of its segments. */
int recovery_close_session(const char *store, const char *session, struct session_end *ret,
			   struct error *err);
