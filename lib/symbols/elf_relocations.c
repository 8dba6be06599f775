/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/elf_relocations.h"

#include "base/file.h"
#include "symbols/file_window.h"

#define MAX_RELOCATIONS_BYTES (256 * MIB)

int elf_relocations_visit(const struct elf_file *elf, const Elf64_Shdr *section,
			  elf_relocation_visitor *visit, void *context)
{
	struct file_window window;

	if (!section || section->sh_type != SHT_RELA || !elf->is_64)
		return 0;
	file_window_init(&window, elf->fd, section->sh_offset,
			 MIN(section->sh_size, MAX_RELOCATIONS_BYTES));
	for (uint64_t offset = 0;; offset += sizeof(Elf64_Rela)) {
		struct cursor c = file_window_at(&window, offset, sizeof(Elf64_Rela));
		Elf64_Rela relocation;

		cursor_copy(&c, &relocation, sizeof(relocation));
		if (c.overrun)
			return window.error;
		visit(context, &relocation);
	}
}

static void take_addend(void *context, const Elf64_Rela *relocation)
{
	Elf64_Rela *wanted = context;

	if (relocation->r_offset == wanted->r_offset)
		wanted->r_addend = relocation->r_addend;
}

uint64_t elf_read_pointer(const struct elf_file *elf, const Elf64_Shdr *section, uint64_t offset)
{
	Elf64_Rela wanted = { .r_offset = section->sh_addr + offset };
	union {
		uint64_t wide;
		uint32_t narrow;
	} stored = {};

	if (file_pread_all(elf->fd, &stored, elf->is_64 ? 8 : 4, section->sh_offset + offset) < 0)
		return 0;
	if (stored.wide)
		return elf->is_64 ? stored.wide : stored.narrow;
	/* In a position-independent file, lld leaves the value to the relocation alone. */
	elf_relocations_visit(elf, elf_file_section(elf, ".rela.dyn"), take_addend, &wanted);
	return wanted.r_addend;
}
