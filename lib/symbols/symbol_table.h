/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * symbol_table.h: the functions of one binary or kernel, sorted for look-up. It picks among aliases
 * and sizes unsized symbols as perf does. Once loaded, any thread may read it.
 *
 * A position is what perf calls a map-relative address: for a binary the file offset, which is
 * address - mmap.start + mmap.pgoff; for kallsyms the address itself.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct error;
struct symbol_table;

struct symbol {
	uint64_t start, size; /* start is a position */
	/*
	 * Borrowed from the table, mangled and untrusted. A PLT stub's ends in "@plt". NULL for a
	 * function that only its unwind entry tells of.
	 */
	const char *name;
};

/* Gives a name for the caller to free, or NULL to leave it as it is. */
typedef char *symbol_demangler(const char *name);

/*
 * Reads a binary or a symbol file with pread(). debug_fd is its separate debug file, or -1. perf
 * compares aliases once they are demangled, so pass demangle to choose as it does, or else NULL.
 */
int symbol_table_load_elf(int fd, int debug_fd, symbol_demangler *demangle,
			  struct symbol_table **ret, struct error *err);
/*
 * The same, but a large symbol file's names are read as they are looked up, which takes a quarter
 * of the memory. The table is for one thread, and a name lasts through one more look-up.
 */
int symbol_table_load_lean(int fd, symbol_demangler *demangle, struct symbol_table **ret);
/* Modules are included, under their bare names. -EPERM if the kernel hid the addresses. */
int symbol_table_load_kallsyms(const char *path, struct symbol_table **ret, struct error *err);
/* Accepts NULL. */
void symbol_table_free(struct symbol_table *table);

/* The innermost function at the position. */
bool symbol_table_find(const struct symbol_table *table, uint64_t position, struct symbol *ret);
/* A linear search, for the likes of "_text", which survives here even if an alias is preferred. */
bool symbol_table_position_of(const struct symbol_table *table, const char *name, uint64_t *ret);
/* The address that nm and addr2line know a position by. */
uint64_t symbol_table_address(const struct symbol_table *table, uint64_t position);
