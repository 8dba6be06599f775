/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* binary.h: one build of a program, library, kernel or module, and the search for its files. */
#pragma once

#include <stdbool.h>

#include "base/build_id.h"
#include "profile/selection.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define SYMBOL_SEARCH_MAX_ARCHIVES 16

struct error;

enum binary_kind {
	BINARY_USER,
	BINARY_KERNEL,
	BINARY_MODULE,
	BINARY_KERNEL_JIT, /* its functions are named in the recording itself */
};

struct binary {
	enum binary_kind kind;
	uint32_t number; /* in its frame table, from 1 */
	const char *path;
	const char *name; /* the last part of the path */
	struct build_id id;
	const char *home; /* an archive that is known to have it, or NULL */

	/* The rest is filled when it is first needed. */
	bool searched_symbols, searched_lines, searched_rules;
	bool short_of_memory; /* so what is missing below may well exist */
	struct symbol_table *symbols;
	const char *archive; /* the directory that the symbols came from, if any */
	struct jit_map *jit; /* instead of symbols */
	struct source_lines *lines;
	struct unwind_table *rules;
};

/* Where files are looked for, besides their original paths. Zero-initialise it. */
struct symbol_search {
	char *archives[SYMBOL_SEARCH_MAX_ARCHIVES]; /* in the layout of perf's build-id cache */
	size_t n_archives;
	bool is_lean; /* spend time to save memory: see symbol_table_load_lean() */
	bool lines; /* read debug files for source lines and inlined functions */
	struct debuginfod *debuginfod; /* owned; asked for debug files unless NULL */
};

/* Passes over what is no directory, or is listed already. */
void symbol_search_add(struct symbol_search *search, const char *directory);
/* Adds the archives that lie beside the selection's files, the store's, and ~/.debug. */
void symbol_search_add_usual(struct symbol_search *search, const struct selection *selection);
void symbol_search_done(struct symbol_search *search);

/* Each searches once, and gives NULL if no file of this very build has what it takes. */
const struct symbol_table *binary_symbols(struct binary *binary,
					  const struct symbol_search *search);
struct source_lines *binary_lines(struct binary *binary, const struct symbol_search *search);
struct unwind_table *binary_rules(struct binary *binary, const struct symbol_search *search);
/* The file at the binary's path, if it is still that build. The caller closes it. */
int binary_open_original(const struct binary *binary);
void binary_done(struct binary *binary);
