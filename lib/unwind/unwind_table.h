/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* unwind_table.h: the unwind rules of one ELF file, in memory of our own. */
#pragma once

#include <stddef.h>

struct error;
struct unwind_table;

/*
 * Copies what it needs with pread(), so it may block, and keeps no reference to fd. Any thread may
 * call it; afterwards the table belongs to the thread of one unwinder. A file without rules gives
 * a table too. The caller owns *ret.
 */
int unwind_table_new(int fd, struct unwind_table **ret, struct error *err);
/* The memory that it holds now. */
size_t unwind_table_size_bytes(const struct unwind_table *table);
/* Accepts NULL. An unwinder's cache stays right without being told. */
void unwind_table_free(struct unwind_table *table);
