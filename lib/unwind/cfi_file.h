/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cfi_file.h: finds an ELF file's call frame sections and copies them. */
#pragma once

struct cfi_section;
struct elf_file;

/* Both fill an empty section, ready for cfi_section_index(), or leave it empty if there is none. */
int cfi_file_read_eh_frame(const struct elf_file *elf, struct cfi_section *section);
int cfi_file_read_debug_frame(const struct elf_file *elf, struct cfi_section *section);
