/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * elf_file.h: the headers of an untrusted ELF file of either class, in the host's byte order.
 *
 * libelf maps a file, which can shrink under the mapping, or reads whole sections, which can be
 * any size. This reads with pread(), and holds nothing but the headers.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/build_id.h"

struct error;

struct elf_file {
	int fd; /* borrowed */
	uint64_t size;
	bool is_64;
	uint16_t type, machine;
	struct build_id build_id;

	Elf64_Phdr *segments;
	size_t n_segments;
	/* None if their table is damaged. One that runs past the end of the file is SHT_NULL. */
	Elf64_Shdr *sections;
	size_t n_sections;
	char *section_names;
	size_t section_names_size;
};

#define elf_file_foreach_segment(segment, elf)              \
	for (const Elf64_Phdr *(segment) = (elf)->segments; \
	     (elf)->n_segments && (segment) < (elf)->segments + (elf)->n_segments; (segment)++)
#define elf_file_foreach_section(section, elf)              \
	for (const Elf64_Shdr *(section) = (elf)->sections; \
	     (elf)->n_sections && (section) < (elf)->sections + (elf)->n_sections; (section)++)

/* -ENOEXEC unless it is an ELF file. The caller releases *ret with elf_file_done(). */
int elf_file_init(int fd, struct elf_file *ret, struct error *err);
/* Accepts a zeroed one. */
void elf_file_done(struct elf_file *elf);

const char *elf_file_section_name(const struct elf_file *elf, const Elf64_Shdr *section);
/* These find only sections whose bytes are in the file, or else give NULL. */
const Elf64_Shdr *elf_file_section(const struct elf_file *elf, const char *name);
const Elf64_Shdr *elf_file_section_of_type(const struct elf_file *elf, uint32_t type);
const Elf64_Shdr *elf_file_linked_section(const struct elf_file *elf, const Elf64_Shdr *section,
					  uint32_t type);

/* The executable PT_LOAD that holds the address, or NULL. */
const Elf64_Phdr *elf_file_code_segment(const struct elf_file *elf, uint64_t address);

static inline bool elf_section_is_code(const Elf64_Shdr *section)
{
	return (section->sh_flags & SHF_ALLOC) && (section->sh_flags & SHF_EXECINSTR);
}

static inline bool elf_segment_is_code(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

static inline size_t elf_file_symbol_size(const struct elf_file *elf)
{
	return elf->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/* Decodes elf_file_symbol_size() bytes. */
Elf64_Sym elf_file_decode_symbol(const struct elf_file *elf, const void *bytes);
