/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * table_search.h: what the walker asks of an unwind_table.
 *
 * file_offset lies in the instruction that was interrupted, or else in the last byte of a call.
 * A search adds to *effort, whose unit is one byte of DWARF instructions.
 */
#pragma once

#include "base/macros.h"
#include "unwind/frame_rule.h"

/* No file may hold up the recording. Ordinary walks take a hundredth of this. */
#define MAX_WALK_EFFORT (128 * KIB)

struct cfi_row;
struct unwind_table;

/* Never zero, and not given to a second table until four billion more have been made. */
uint32_t unwind_table_serial(const struct unwind_table *table);
/* Before many searches. Does nothing more for a batch that it has seen. */
void unwind_table_warm(struct unwind_table *table, uint32_t batch);
struct frame_rule unwind_table_find_rule(struct unwind_table *table, uint64_t file_offset,
					 bool is_call, size_t *effort);
/* False where the rule does not come from DWARF. The row borrows from the table. */
bool unwind_table_find_row(struct unwind_table *table, uint64_t file_offset, size_t *effort,
			   struct cfi_row *ret);
/* Whether this is the function at which an i386 program starts. */
bool unwind_table_is_entry_function(const struct unwind_table *table, uint64_t file_offset);
