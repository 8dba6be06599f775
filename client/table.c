/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "table.h"

#include <stdarg.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "command.h"

void table_add(struct table *table, const char *format, ...)
{
	_cleanup_free_ char *raw = NULL;
	char *cell = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&raw, format, args) < 0)
		raw = NULL;
	va_end(args);
	if (raw && array_reserve(table->cells, table->capacity, table->n_cells + 1) == 0)
		cell = text_printable(raw);
	if (cell)
		table->cells[table->n_cells++] = cell;
	else
		table->failed = true;
}

static int count_characters(const char *utf8)
{
	int count = 0;

	for (; *utf8; utf8++)
		count += (*utf8 & 0xc0) != 0x80;
	return count;
}

int table_print(const struct table *table, FILE *out)
{
	size_t n_columns = strlen(table->align);
	_cleanup_free_ int *widths = calloc(n_columns, sizeof(*widths));

	if (!widths || table->failed)
		return command_out_of_memory();
	for (size_t i = 0; i < table->n_cells; i++)
		widths[i % n_columns] =
			MAX(widths[i % n_columns], count_characters(table->cells[i]));

	for (size_t i = 0; i < table->n_cells; i++) {
		size_t column = i % n_columns;
		int padding = widths[column] - count_characters(table->cells[i]);
		bool right = table->align[column] == 'r', last = column == n_columns - 1;

		fprintf(out, "%*s%s%*s%s", right ? padding : 0, "", table->cells[i],
			right || last ? 0 : padding, "", last ? "\n" : "  ");
	}
	return EXIT_SUCCESS;
}

void table_done(struct table *table)
{
	for (size_t i = 0; i < table->n_cells; i++)
		free(table->cells[i]);
	free(table->cells);
}
