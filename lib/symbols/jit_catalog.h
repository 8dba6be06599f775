/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * jit_catalog.h: the functions that were sampled in one process's JIT code, as they go into a
 * symbol file. Zero-initialise it. Not thread-safe. Never blocks.
 *
 * A symbol file gives an address one name, where a JIT gives it several in turn. So the first
 * function sampled at an address keeps it, and a later one moves to another plane: its frames are
 * recorded with a number in bits 48 to 62, which no user address has. An address that the map does
 * not cover stays as it is, and gets its name when a line for it appears.
 */
#pragma once

#include "base/buffer.h"
#include "symbols/jit_index.h"

/* Where moved frames lie. Like the process's own JIT code, it maps the file at offset = address. */
#define JIT_PLANES_START (UINT64_C(1) << 62)
#define JIT_PLANES_SIZE (UINT64_C(1) << 62)

struct jit_entry {
	uint64_t address; /* with its plane */
	uint32_t size; /* less than the function's where it had to fit between others */
	uint32_t name; /* 1 + an offset into names; 0 while it is not read */
	struct jit_function function; /* of no size where the entry only keeps others away */
};

struct jit_point {
	uint64_t address;
	uint64_t first_ns, last_ns;
};

struct jit_catalog {
	struct jit_entry *entries; /* sorted, and apart */
	size_t n_entries, entries_capacity;
	struct jit_point *unknown; /* sorted */
	size_t n_unknown, unknown_capacity;
	bool too_many_unknown;
	struct buffer names;
	bool changed; /* set here, cleared by whoever writes the file */
};

void jit_catalog_done(struct jit_catalog *catalog);

/*
 * The address to record for a frame. limit bounds the entries. A frame that cannot get a name,
 * being ambiguous or past the limit, is counted in *unnamed.
 */
uint64_t jit_catalog_place(struct jit_catalog *catalog, struct jit_index *index, uint64_t address,
			   uint64_t time_ns, size_t limit, uint64_t *unnamed);
/* Call it when the index has gained lines. */
void jit_catalog_resolve(struct jit_catalog *catalog, struct jit_index *index, size_t limit,
			 uint64_t *unnamed);
/* Before writing. If there were too many unknown addresses to list, takes in the whole index. */
void jit_catalog_complete(struct jit_catalog *catalog, struct jit_index *index, size_t limit);
/* The entry that covers an address with its plane, or NULL. It lasts until the next change. */
struct jit_entry *jit_catalog_find(const struct jit_catalog *catalog, uint64_t address);
