/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* elf_names.h: turns all that names the code of a binary into one symbol file. */
#pragma once

#include "symbols/elf_file.h"

/* Stored in archives: add, never renumber. */
enum names_rank {
	NAMES_NONE,
	NAMES_EXPORTED, /* .dynsym */
	NAMES_RECOVERED, /* MiniDebugInfo or Go's table, which perf does not read */
	NAMES_COMPLETE, /* .symtab */
};

struct elf_names {
	const struct elf_file *binary;
	const struct elf_file *debug; /* its separate debug file, or NULL */
	bool is_vdso;
	bool yield_to_better; /* have perf prefer any full table to merely exported names */
};

enum names_rank elf_names_rank(const struct elf_names *names);
/* fd is an empty file. */
int elf_names_write(const struct elf_names *names, const struct build_id *id, int fd);
