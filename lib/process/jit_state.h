/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* jit_state.h: what jit_names.c and jit_process.c share. Nothing else includes it. */
#pragma once

#include <pthread.h>
#include <sys/eventfd.h>

#include "process/jit_statistics.h"
#include "symbols/perf_map.h"

#define JIT_NEVER UINT64_MAX

struct jit_volume;

struct jit_process {
	struct jit_names *names;
	pid_t pid;
	uint64_t seen_ns, exec_ns;

	/* Under the lock. */
	struct jit_process *prev, *next;
	struct jit_index index;
	struct jit_volume *volumes; /* the current one first */
	bool has_map, released;
	bool modified; /* the map, since known_ns */
	uint64_t known_ns; /* the index has every line from before this time */
	uint64_t seek_ns; /* when to see whether a map has appeared or been replaced */

	/* The thread's own. */
	struct perf_map map;
	bool refused;
	int watch;
	uint64_t unchanged_ns; /* the map was still as last read at this time */
	uint64_t look_ns, write_ns; /* the earliest that each may happen again */
	uint64_t seek_pause_ns;
};

struct jit_names {
	struct symbol_archive *archive;
	int inotify_fd, wake_fd, flushed_fd;
	pthread_t thread;
	bool started;

	pthread_mutex_t lock; /* never held during I/O */
	struct jit_process *processes; /* only the thread removes one */
	size_t n_processes, n_maps;
	uint64_t quiet_ns; /* every change to a map before this time is marked in its process */
	uint64_t flush_ns, flushed_ns;
	bool woken, stopping;
	struct jit_statistics statistics;
};

/* Under the lock. */
static inline void jit_names_wake(struct jit_names *names)
{
	if (names->started && !names->woken)
		eventfd_write(names->wake_fd, 1);
	names->woken = names->started;
}
