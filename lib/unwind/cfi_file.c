/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/cfi_file.h"

#include <errno.h>
#include <zlib.h>
#include <zstd.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "symbols/elf_file.h"
#include "unwind/cfi_section.h"

/* A browser has 15 MB. */
#define MAX_SECTION_BYTES (64 * MIB)
/* libdw 0.188 trusts a damaged CIE to hold all that its augmentation promises. */
#define SLACK_BYTES 64

enum {
	COMPRESSED_WITH_ZSTD = 2
}; /* ELFCOMPRESS_ZSTD, which elf.h has from glibc 2.37 on */

static int allocate(uint64_t size, Elf_Data *ret)
{
	if (size > MAX_SECTION_BYTES)
		return -EFBIG;

	uint8_t *bytes = malloc(size + SLACK_BYTES);
	if (!bytes)
		return -ENOMEM;
	memset(bytes + size, 0, SLACK_BYTES);
	*ret = (Elf_Data){ .d_buf = bytes, .d_size = size };
	return 0;
}

static int copy(const struct elf_file *elf, uint64_t offset, uint64_t size, Elf_Data *ret)
{
	int r = allocate(size, ret);

	return r < 0 ? r : file_pread_all(elf->fd, ret->d_buf, size, offset);
}

static bool find_by_program_header(const struct elf_file *elf, uint64_t *ret_address)
{
	elf_file_foreach_segment(segment, elf) {
		uint8_t header[12];

		if (segment->p_type != PT_GNU_EH_FRAME ||
		    file_pread_all(elf->fd, header, sizeof(header), segment->p_offset) < 0)
			continue;

		struct cursor c = cursor_over(header + 4, sizeof(header) - 4);
		*ret_address = cfi_read_pointer(&c, header[1], segment->p_vaddr + 4);
		return !c.overrun;
	}
	return false;
}

int cfi_file_read_eh_frame(const struct elf_file *elf, struct cfi_section *section)
{
	const Elf64_Shdr *header = elf_file_section(elf, ".eh_frame");

	section->is_eh_frame = true;
	if (header) {
		section->address = header->sh_addr;
		return copy(elf, header->sh_offset, header->sh_size, &section->data);
	}

	/* Without section headers only its start is known. It ends with an empty entry. */
	if (!find_by_program_header(elf, &section->address))
		return 0;
	elf_file_foreach_segment(segment, elf) {
		uint64_t skipped = section->address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && skipped < segment->p_filesz)
			return copy(elf, segment->p_offset + skipped, segment->p_filesz - skipped,
				    &section->data);
	}
	return 0;
}

static int decompress(const void *bytes, size_t size, Elf_Data *ret)
{
	struct cursor c = cursor_over(bytes, size);
	Elf64_Chdr header;

	cursor_copy(&c, &header, sizeof(header));
	int r = allocate(header.ch_size, ret);
	if (r < 0)
		return r;

	uLongf made = ret->d_size;
	if (header.ch_type == COMPRESSED_WITH_ZSTD)
		made = ZSTD_decompress(ret->d_buf, ret->d_size, c.next, cursor_left(&c));
	else if (uncompress(ret->d_buf, &made, c.next, cursor_left(&c)) != Z_OK)
		return -EBADMSG;
	return made == ret->d_size ? 0 : -EBADMSG;
}

int cfi_file_read_debug_frame(const struct elf_file *elf, struct cfi_section *section)
{
	const Elf64_Shdr *header = elf_file_section(elf, ".debug_frame");
	if (!header)
		return 0;

	int r = copy(elf, header->sh_offset, header->sh_size, &section->data);
	if (r < 0 || !(header->sh_flags & SHF_COMPRESSED))
		return r;

	_cleanup_free_ void *compressed = take_ptr(section->data.d_buf);
	return decompress(compressed, header->sh_size, &section->data);
}
