/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * symbol_usage.h: how many segments need each entry of the symbol archive. Old segments are read
 * only once there is an entry that no newer one needs. It blocks on the disk. Not thread-safe.
 * No err may be NULL.
 */
#pragma once

#include "store/segment_index.h"

struct symbol_use;

struct symbol_usage {
	struct segment_index *index;
	char directory[PATH_MAX + sizeof(STORE_SYMBOLS)];
	struct symbol_archive *archive;
	struct symbol_use *uses;
	uint64_t size_bytes; /* of the archive */
	int64_t list_at_ns; /* by the store's clock */
};

/* Borrows the index. Call symbol_usage_done() on failure too. */
int symbol_usage_init(struct symbol_usage *usage, struct segment_index *index, struct error *err);
void symbol_usage_done(struct symbol_usage *usage);

/* After each update of the index: takes in new segments, and what was archived for them. */
int symbol_usage_update(struct symbol_usage *usage, struct error *err);
/* Before a segment is removed. fd is its file. */
void symbol_usage_release(struct symbol_usage *usage, struct indexed_segment *segment, int fd);
/* Removes the entries that no segment needs, sealed or open. */
int symbol_usage_collect(struct symbol_usage *usage, struct error *err);
/* Sets each session's symbol_bytes to the size of the entries that it alone needs. */
int symbol_usage_charge(struct symbol_usage *usage, struct error *err);
