/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * frame_table.h: names places in binaries, and numbers the frames that result. Not thread-safe.
 *
 * It outlives files and queries, so that each binary is read once. Its strings are interned: equal
 * ones have the same address. When memory runs out it sets failed and answers FRAME_UNKNOWN.
 */
#pragma once

#include "profile/binary.h"
#include "profile/context.h"
#include "profile/symbol_homes.h"

#define FRAME_UNKNOWN 0

struct frame {
	/*
	 * Demangled and untrusted. "libz.so.1+0x3f40" is a function that only its unwind entry
	 * tells of; "[libz.so.1]" is somewhere in that file.
	 */
	const char *function;
	const struct binary *binary; /* NULL outside every mapping */
	const char *file; /* NULL without debug information */
	uint64_t position; /* where the function starts, as a symbol table counts */
	uint32_t line;
	uint32_t inlined_into; /* the frame whose code holds this one's, or FRAME_UNKNOWN */
	uint32_t marker; /* an enum context_marker, for the kernel's frames */
	uint32_t named; /* whether a symbol or an unwind entry was found */
};

struct frame_table {
	struct symbol_search search; /* fill it before the first look-up */
	struct interner strings, binaries, frames;
	struct interner places; /* caches look-ups, which with debug information are slow */
	struct symbol_homes homes;
	bool failed;
};

int frame_table_init(struct frame_table *table);
/* Accepts a zeroed one. */
void frame_table_done(struct frame_table *table);

/* Never NULL. */
const char *frame_table_text(struct frame_table *table, const char *text);
/*
 * archive is searched before all others, and is NULL or from frame_table_text(). Without one, no
 * file is opened. NULL when out of memory.
 */
struct binary *frame_table_binary(struct frame_table *table, enum binary_kind kind,
				  const char *path, const struct build_id *id, const char *archive);

/* The innermost frame at a position. A return address is named after the call that precedes it. */
uint32_t frame_table_find(struct frame_table *table, struct binary *binary, uint64_t position,
			  bool is_return);
/* Has the binary's names searched for again. Frames that were given out stay as they are. */
void frame_table_forget(struct frame_table *table, struct binary *binary);
/* A frame whose name the recording gives. */
uint32_t frame_table_add(struct frame_table *table, const struct binary *binary,
			 const char *function);

static inline const struct frame *frame_table_get(const struct frame_table *table, uint32_t frame)
{
	return interned_key(table->frames.items[frame]);
}

static inline struct binary *frame_table_binary_at(const struct frame_table *table, size_t index)
{
	return interned_value(table->binaries.items[index]);
}

static inline const char *frame_library(const struct frame *frame)
{
	return frame->binary ? frame->binary->name : "[unknown]";
}

static inline bool frame_is_kernel(const struct frame *frame)
{
	return frame->binary && frame->binary->kind != BINARY_USER;
}
