/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * cfi_row.h: one row of DWARF's call frame table, and the instructions that build it.
 *
 * libdw has dwarf_cfi_addrframe() for this. It allocates on each call and keeps every function that
 * it has seen, so it serves only as the judge in the tests.
 */
#pragma once

#include <stdbool.h>

#include "base/cursor.h"
#include "unwind/architecture.h"
#include "unwind/frame_rule.h"

enum column_kind {
	COLUMN_SAME,
	COLUMN_UNDEFINED,
	COLUMN_AT_OFFSET, /* saved at the CFA plus value */
	COLUMN_IS_OFFSET,
	COLUMN_IN_REGISTER,
	COLUMN_AT_EXPRESSION, /* value is for cfi_row_expression() */
	COLUMN_IS_EXPRESSION,
};

struct cfi_column {
	enum column_kind kind;
	int32_t value;
};

struct cfi_rules {
	struct cfi_column cfa; /* COLUMN_IN_REGISTER, plus cfa_offset, or COLUMN_IS_EXPRESSION */
	int64_t cfa_offset;
	struct cfi_column columns[REGISTER_COUNT];
};

struct cfi_row {
	struct cfi_rules rules;
	uint8_t ra_column;
	bool signal_frame;
	struct cursor section; /* borrowed */
};

/* One function's entry, with what it inherits from its CIE. */
struct cfi_program {
	struct cursor section, initial_instructions, instructions;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t ra_column;
	bool signal_frame;
};

/* The row that holds distance bytes into the function. False if the program is damaged. */
bool cfi_row_build(const struct cfi_program *program, uint64_t distance, struct cfi_row *ret);
struct cursor cfi_row_expression(const struct cfi_row *row, struct cfi_column column);
/* The short form, which is FRAME_ROW if there is none. */
struct frame_rule cfi_row_condense(const struct cfi_row *row, const struct architecture *arch);
