/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "process/python_trampoline.h"

#include <elf.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "unwind/unwind_table.h"
#include "unwind/unwinder.h"

/* The unwinder works out the rules from the instructions, given them as a file. */
static const struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	uint8_t code[15];
} image = {
	.header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = EM_X86_64,
		.e_phoff = offsetof(struct image, segment),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 1,
	},
	.segment = {
		.p_type = PT_LOAD,
		.p_flags = PF_R | PF_X,
		.p_offset = offsetof(struct image, code),
		.p_vaddr = offsetof(struct image, code),
		.p_filesz = sizeof(image.code),
		.p_memsz = sizeof(image.code),
	},
	.code = {
		0xf3, 0x0f, 0x1e, 0xfa, /* endbr64, in some builds */
		0x48, 0x83, 0xec, 0x08, /* sub $8, %rsp */
		0xff, 0xd1, /* call *%rcx */
		0x48, 0x83, 0xc4, 0x08, /* add $8, %rsp */
		0xc3, /* ret */
	},
};

struct unwind_table *python_trampoline_table_new(void)
{
	_cleanup_close_ int fd = memfd_create("trampoline", MFD_CLOEXEC);
	struct unwind_table *table = NULL;

	if (fd >= 0 && file_write_all(fd, &image, sizeof(image)) == 0)
		unwind_table_new(fd, &table, NULL);
	return table;
}

struct unwind_region python_trampoline_region(struct unwind_table *table, uint64_t start,
					      uint64_t end)
{
	uint64_t end_offset = image.segment.p_offset + sizeof(image.code);

	return (struct unwind_region){ start, end, end_offset - (end - start), table };
}
