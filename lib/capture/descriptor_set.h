/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * descriptor_set.h: perf descriptors, in greater number than RLIMIT_NOFILE allows.
 *
 * Following a process takes descriptors for each of its threads on each CPU. The limit applies to a
 * descriptor table, so the excess goes on shelves: sleeping threads with tables of their own.
 */
#pragma once

#include <stddef.h>

struct descriptor {
	int fd; /* meaningful only within a visit */
	int cpu;
	int event; /* an index, or DESCRIPTOR_SIDEBAND */
};

#define DESCRIPTOR_SIDEBAND (-1)

struct descriptor_list {
	struct descriptor *items;
	size_t count, capacity;
};

/* Zero-initialise it. */
struct descriptor_set {
	struct descriptor_list loose; /* in the process's own table */
	struct shelf *shelves;
};

/* Owns the descriptor, on failure too. It stays usable until descriptor_set_tidy(). */
int descriptor_set_add(struct descriptor_set *set, const struct descriptor *descriptor);
/* Shelves the loose descriptors if they crowd the process's table. */
int descriptor_set_tidy(struct descriptor_set *set);
/* Calls visit for each, maybe on another thread, and waits. visit may closep() the fd. */
void descriptor_set_visit(struct descriptor_set *set,
			  void (*visit)(struct descriptor *descriptor, void *context),
			  void *context);
/* Closes them all, and leaves an empty set. */
void descriptor_set_done(struct descriptor_set *set);
