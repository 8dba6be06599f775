/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* go_table.h: the function table that every Go program keeps, stripped or not. From Go 1.18. */
#pragma once

#include "symbols/elf_file.h"

/* Offsets are into the file. */
struct go_table {
	int fd; /* borrowed */
	uint64_t text_address;
	uint64_t n_functions;
	uint8_t pc_quantum;
	bool has_start_line; /* since Go 1.20 */
	uint64_t names_offset, names_size; /* NUL-terminated strings */
	uint64_t pc_tables_offset, pc_tables_size;
	uint64_t functions_offset, functions_size;
};

struct go_function {
	uint64_t start, end; /* addresses; the end takes in the padding after it */
	uint32_t name; /* an offset into the names, not checked */
	uint32_t pcsp; /* an offset into the pc tables, not checked; 0 for none */
	uint8_t flags; /* the runtime's FuncFlag */
};

/* A negative result ends the visit. */
typedef int go_function_visitor(void *context, const struct go_function *function);

/* False unless the file has a sound table. */
bool go_table_find(const struct elf_file *elf, struct go_table *ret);
/* In order of address. Stops quietly where the table is damaged. */
int go_table_visit(const struct go_table *table, go_function_visitor *visit, void *context);
