/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * jit_index.h: which line of a JIT's perf map described an address at a given time.
 *
 * A runtime adds a line whenever it compiles a function, and reuses the addresses of functions that
 * it has dropped. Lines carry no time, so each is known only to have appeared between two looks at
 * the file. Names stay in the file. Zero-initialise the index. Not thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JIT_FUNCTION_MAX_BYTES (UINT32_C(64) << 20)

struct jit_function {
	uint64_t start;
	uint32_t size;
	uint32_t name_hash;
	uint64_t name_offset; /* among all bytes read, so a later line has a greater one */
};

struct jit_line {
	uint64_t earliest_ns, latest_ns; /* when it appeared */
	struct jit_function function;
	uint32_t reach; /* from its start to the furthest end of this line and those before it */
	bool is_python_trampoline;
	uint16_t plane; /* for the caller: 0 at first */
};

struct jit_lines {
	struct jit_line *items; /* sorted by start */
	size_t count, capacity;
};

struct jit_index {
	struct jit_lines settled, recent; /* so that adding a few lines moves few */
	uint64_t dropped; /* lines that still held when there was no room for them */
};

enum jit_lookup {
	JIT_FOUND,
	JIT_UNKNOWN, /* no line covers the address, yet */
	JIT_AMBIGUOUS, /* it changed hands at about that time */
};

static inline bool jit_function_equal(const struct jit_function *a, const struct jit_function *b)
{
	return a->start == b->start && a->size == b->size && a->name_hash == b->name_hash;
}

void jit_index_done(struct jit_index *index);

/* Sorts lines, and then keeps at most limit in all, the oldest going first. */
int jit_index_add(struct jit_index *index, struct jit_line *lines, size_t count, size_t limit);
/* Moves the lines of other, which are the newer, into index. */
int jit_index_absorb(struct jit_index *index, struct jit_index *other, size_t limit);

/*
 * The line that held throughout a span of time or else, since a JVM writes its map long after
 * compiling, the first to appear afterwards. *ret lasts until the index changes.
 */
enum jit_lookup jit_index_find(struct jit_index *index, uint64_t address, uint64_t from_ns,
			       uint64_t to_ns, struct jit_line **ret);
