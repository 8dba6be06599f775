/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* plt_stubs.h: names for the stubs through which x86-64 and arm64 code calls other files. */
#pragma once

struct elf_file;
struct symbol_file;

/* Adds "NAME@plt" for each. symbols is the file that can name its own indirect functions. */
int plt_stubs_add(const struct elf_file *binary, const struct elf_file *symbols,
		  struct symbol_file *out);
