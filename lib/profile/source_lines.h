/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* source_lines.h: source lines and inlined functions, from a debug file's DWARF. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct source_lines;

/* The strings are borrowed from the debug file, and NULL where it lacks them. */
struct source_place {
	const char *function; /* mangled */
	const char *file;
	uint32_t line;
};

/* Takes over fd, even on failure. NULL if the file has no DWARF that can be read. */
struct source_lines *source_lines_new(int fd);
void source_lines_free(struct source_lines *lines);

/* Gives the innermost function first, and last the one that the others are inlined into. */
size_t source_lines_find(struct source_lines *lines, uint64_t address, struct source_place *ret,
			 size_t max_places);
