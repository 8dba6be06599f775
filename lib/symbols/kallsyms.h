/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* kallsyms.h: reads the kernel's list of its symbols, a line at a time. */
#pragma once

#include <stdint.h>

#define KALLSYMS_PATH "/proc/kallsyms"

struct error;

struct kernel_symbol {
	uint64_t address;
	uint8_t binding; /* STB_LOCAL, STB_GLOBAL or STB_WEAK */
	const char *name;
	const char *module; /* NULL in the kernel proper */
};

/* The symbol lasts for the call. Any result but 0 ends the visit, and is its result. */
typedef int kernel_symbol_visitor(void *context, const struct kernel_symbol *symbol);

/* Visits the symbols in code. -EPERM if the kernel hid their addresses. */
int kallsyms_visit(const char *path, kernel_symbol_visitor *visit, void *context,
		   struct error *err);
