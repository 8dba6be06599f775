/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Any bytes as the .gopclntab of a sound binary: its names, and its frame sizes. */
#include "fuzz.h"
#include "symbols/elf_file.h"
#include "symbols/elf_names.h"
#include "unwind/architecture.h"
#include "unwind/code_layout.h"
#include "unwind/frame_rule.h"
#include "unwind/go_frames.h"

#define TEXT_ADDRESS 0x401000
#define TEXT_BYTES 1024

static void find_frames(const struct elf_file *elf, const struct architecture *arch)
{
	const struct code_layout layout = { TEXT_ADDRESS, { { .end = TEXT_BYTES } }, 1 };
	_cleanup_(go_frames_done) struct go_frames frames = {};
	struct frame_rule rule;

	if (go_frames_load(&frames, elf, &layout) < 0)
		return;
	for (uint32_t position = 0; position < TEXT_BYTES; position += 3)
		go_frames_find(&frames, arch, position, position % 2, &rule);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_close_ int fd = fuzz_memory_file(bytes, size), names_fd = fuzz_memory_file("", 0);
	char section_names[] = "\0.gopclntab";
	Elf64_Shdr sections[] = { {}, { .sh_name = 1, .sh_type = SHT_PROGBITS, .sh_size = size } };
	Elf64_Phdr text = { PT_LOAD, PF_X, .p_vaddr = TEXT_ADDRESS, .p_filesz = TEXT_BYTES,
			    .p_memsz = TEXT_BYTES };
	const struct elf_file elf = {
		.fd = fd,
		.size = size,
		.is_64 = size % 8 != 4,
		.type = ET_EXEC,
		.segments = &text,
		.n_segments = 1,
		.sections = sections,
		.n_sections = ARRAY_SIZE(sections),
		.section_names = section_names,
		.section_names_size = sizeof(section_names),
	};

	elf_names_write(&(struct elf_names){ .binary = &elf }, &elf.build_id, names_fd);
	find_frames(&elf, size % 2 ? &architecture_arm64 : &architecture_x86_64);
	return 0;
}
