/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * binary_cache.h: what has been learnt from mapped files, shared by all processes. A file is read
 * only once it is sampled, and never on the caller's thread. Not thread-safe.
 */
#pragma once

#include "base/build_id.h"
#include "base/hash.h"
#include "base/work_queue.h"
#include "process/file_locator.h"

struct symbol_archive;
struct unwind_table;

enum binary_state {
	BINARY_UNREAD,
	BINARY_LOADING,
	BINARY_READY,
	BINARY_NOT_ELF,
	BINARY_UNREADABLE,
};

/* One state of one file. */
struct binary {
	struct file_stamp stamp;
	unsigned refs;
	enum binary_state state;
	struct build_id id;
	struct unwind_table *table; /* NULL if not wanted, or if the file's rules are damaged */
	uint64_t used_ns; /* while loading, when that began */
	uint32_t kept_serial; /* the last segment for which the archive was asked to keep it */

	/* Holds the file for a moment, in case it is sampled and its process is gone by then. */
	int pin_fd;
	uint32_t pinned_by; /* a pid */
	uint64_t pinned_ns;
	struct binary *prev, *next;
	UT_hash_handle hh;
};

/* Set the first three, which it borrows, and zero the rest. */
struct binary_cache {
	struct work_queue *loaders;
	struct symbol_archive *archive;
	bool wants_tables;

	uint64_t now_ns; /* the owner keeps it current */
	struct binary *binaries;
	struct binary *pinned; /* the oldest first */
	size_t n_pinned;
};

/* A reference; NULL when out of memory. */
struct binary *binary_cache_get(struct binary_cache *cache, const struct file_stamp *stamp);
/* Accepts NULL. The binary stays cached until binary_cache_trim(). */
void binary_put(struct binary *binary);

/* The pin's descriptor, which the caller then owns, or -1. */
int binary_take_pin(struct binary_cache *cache, struct binary *binary);
/* Takes over found_fd. */
void binary_pin(struct binary_cache *cache, struct binary *binary, int found_fd, uint32_t pid);
/* A pin keeps its file system from being unmounted, so none outlasts its process. */
void binary_cache_unpin_process(struct binary_cache *cache, uint32_t pid);
void binary_cache_unpin_old(struct binary_cache *cache);

/* Starts reading a pinned binary. Copies path. */
void binary_load(struct binary_cache *cache, struct binary *binary, const char *path);
/* Forgets what has not been used for a while. */
void binary_cache_trim(struct binary_cache *cache);
void binary_cache_done(struct binary_cache *cache);
