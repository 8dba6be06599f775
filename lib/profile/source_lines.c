/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/source_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/macros.h"

struct function_range {
	Dwarf_Addr start, end;
	Dwarf_Die function;
};

struct source_lines {
	int fd;
	Dwarf *dwarf;
	/*
	 * libdw's own search needs .debug_aranges, which clang leaves out, and walks a whole unit.
	 */
	struct function_range *ranges;
	size_t n_ranges, capacity;
};

static int add_function(Dwarf_Die *function, void *context)
{
	struct source_lines *lines = context;
	struct function_range range = { .function = *function };
	ptrdiff_t at = 0;
	Dwarf_Addr base;

	while ((at = dwarf_ranges(function, at, &base, &range.start, &range.end)) > 0) {
		if (array_reserve(lines->ranges, lines->capacity, lines->n_ranges + 1) < 0)
			return DWARF_CB_ABORT;
		/* Linkers leave the functions that they discard at address 0. */
		if (range.start > 0)
			lines->ranges[lines->n_ranges++] = range;
	}
	return DWARF_CB_OK;
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct function_range *)a)->start,
		       ((const struct function_range *)b)->start);
}

struct source_lines *source_lines_new(int fd)
{
	struct source_lines *lines = calloc(1, sizeof(*lines));
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;

	if (!lines) {
		close(fd);
		return NULL;
	}
	lines->fd = fd;
	lines->dwarf = dwarf_begin(fd, DWARF_C_READ);
	while (dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0)
		dwarf_getfuncs(&die, add_function, lines, 0);
	if (lines->n_ranges == 0) {
		source_lines_free(lines);
		return NULL;
	}
	qsort(lines->ranges, lines->n_ranges, sizeof(*lines->ranges), compare_ranges);
	return lines;
}

void source_lines_free(struct source_lines *lines)
{
	if (!lines)
		return;
	dwarf_end(lines->dwarf);
	close(lines->fd);
	free(lines->ranges);
	free(lines);
}

static int compare_address(const void *key, const void *item)
{
	const struct function_range *range = item;
	uint64_t address = *(const uint64_t *)key;

	return address < range->start ? -1 : address >= range->end;
}

static const char *function_name(Dwarf_Die *die)
{
	Dwarf_Attribute name;

	return dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &name) ?:
					dwarf_attr_integrate(die, DW_AT_name, &name));
}

static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die child;

	for (int r = dwarf_child(scope, &child); r == 0; r = dwarf_siblingof(&child, &child))
		if (dwarf_haspc(&child, address) > 0) {
			*scope = child;
			return true;
		}
	return false;
}

static void locate_call(Dwarf_Die *unit, Dwarf_Die *inlined, struct source_place *caller)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word value;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &value) == 0 &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0)
		caller->file = dwarf_filesrc(files, value, NULL, NULL);
	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &value) == 0)
		caller->line = value;
}

size_t source_lines_find(struct source_lines *lines, uint64_t address, struct source_place *ret,
			 size_t max_places)
{
	const struct function_range *range =
		bsearch(&address, lines->ranges, lines->n_ranges, sizeof(*range), compare_address);
	Dwarf_Die scope, unit;
	Dwarf_Line *line;
	size_t count = 1;
	int number = 0;

	if (!range)
		return 0;
	scope = range->function;
	if (!dwarf_diecu(&scope, &unit, NULL, NULL))
		return 0;
	ret[0] = (struct source_place){ .function = function_name(&scope) };
	while (count < max_places && enter_scope(&scope, address)) {
		if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
			continue;
		locate_call(&unit, &scope, &ret[0]);
		memmove(ret + 1, ret, count++ * sizeof(*ret));
		ret[0] = (struct source_place){ .function = function_name(&scope) };
	}
	line = dwarf_getsrc_die(&unit, address);
	dwarf_lineno(line, &number);
	ret[0].file = dwarf_linesrc(line, NULL, NULL);
	ret[0].line = number;
	return count;
}
