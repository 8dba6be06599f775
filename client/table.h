/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* table.h: aligned columns for a terminal. Cells are escaped with text_printable(). */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/macros.h"

/* Set align and zero the rest. */
struct table {
	const char *align; /* 'l' or 'r' for each column */
	char **cells;
	size_t n_cells;
	size_t capacity;
	bool failed;
};

/* Adds the next cell; rows fill from left to right. */
void table_add(struct table *table, const char *format, ...) _printf_(2, 3);
/* Returns the exit status: a failure, with a message, if memory ran out on the way. */
int table_print(const struct table *table, FILE *out);
void table_done(struct table *table);

/* For a table of two columns: an indented label, and its text. */
#define table_add_row(table, label, ...) \
	(table_add(table, "  %s", label), table_add(table, __VA_ARGS__))
