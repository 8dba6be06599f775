/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* elf_relocations.h: what the loader will write into a 64-bit ELF file's memory. */
#pragma once

#include "symbols/elf_file.h"

typedef void elf_relocation_visitor(void *context, const Elf64_Rela *relocation);

/* Visits the relocations of one SHT_RELA section. Accepts a NULL section. */
int elf_relocations_visit(const struct elf_file *elf, const Elf64_Shdr *section,
			  elf_relocation_visitor *visit, void *context);

/* The link-time value of a pointer, at an offset into a section. 0 if it cannot be had. */
uint64_t elf_read_pointer(const struct elf_file *elf, const Elf64_Shdr *section, uint64_t offset);
