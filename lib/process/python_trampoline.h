/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * python_trampoline.h: unwinding through the stub that Python 3.12 and 3.13 copy for each function,
 * to give it an address. On x86-64 it keeps no frame pointer, as other JIT code does.
 */
#pragma once

#include <stdint.h>

struct unwind_region;
struct unwind_table;

/* The rules of every trampoline. The caller owns them. NULL on failure. */
struct unwind_table *python_trampoline_table_new(void);
/* For the one between start and end. */
struct unwind_region python_trampoline_region(struct unwind_table *table, uint64_t start,
					      uint64_t end);
