/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * symbol_file.h: writes the smallest ELF file from which perf names frames: a build id, the
 * original's PT_LOAD headers, a .text without bytes, and symbols.
 *
 * Symbols stream to the file and string tables are copied whole by the kernel, so the memory used
 * does not grow with the binary. A failure is remembered: add everything, then check the finish.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "base/build_id.h"

/* Holds struct function_range. perf ignores it. Every symbol file has it, empty or not. */
#define SYMBOL_FILE_RANGES ".perfkeep.functions"
#define SYMBOL_FILE_MAX_SYMBOLS (UINT32_C(4) << 20)
#define SYMBOL_FILE_MAX_STRINGS_BYTES (UINT32_C(512) << 20)

/* A function without a name. */
struct function_range {
	uint32_t file_offset, size;
};

struct symbol_file_header {
	struct build_id id;
	uint16_t machine; /* 0 for the host's */
	const Elf64_Phdr *segments; /* the binary's; NULL where addresses are file offsets */
	size_t n_segments;
	/* How many sections the binary loads. perf looks a debug file's section numbers up here. */
	size_t n_sections;
	/* Stores the symbols as .dynsym, so that perf goes on looking for a full table. */
	bool partial;
	bool is_module;
};

struct symbol_file {
	int fd;
	int error;
	uint32_t n_symbols, strings_size;
	struct buffer symbols; /* those not written yet */
	struct buffer names; /* from symbol_file_add_name() */
	struct buffer pieces; /* what the string table is made of */
	struct buffer ranges;
};

/* Borrows fd, an empty file. */
void symbol_file_init(struct symbol_file *file, int fd);
void symbol_file_done(struct symbol_file *file);

/* Both give the offset of what they add in the string table. fd must stay open to the finish. */
uint32_t symbol_file_add_strings(struct symbol_file *file, int fd, uint64_t offset, uint64_t size);
uint32_t symbol_file_add_name(struct symbol_file *file, const char *name);

void symbol_file_add(struct symbol_file *file, uint64_t address, uint64_t size, uint8_t binding,
		     uint32_t name);
void symbol_file_add_range(struct symbol_file *file, struct function_range range);

/* -EFBIG past the limits above. */
int symbol_file_finish(struct symbol_file *file, const struct symbol_file_header *header);
