/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/unwind_table.h"

#include <gelf.h>
#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "unwind/bare_code.h"
#include "unwind/cfi_section.h"
#include "unwind/table_search.h"

#define MAX_SECTION_BYTES (64 * MIB)

DEFINE_CLEANUP(Elf *, elf_end)
DEFINE_CLEANUP(struct unwind_table *, unwind_table_free)

struct unwind_table {
	uint32_t serial;
	const struct architecture *arch;
	struct code_layout layout;
	struct cfi_section eh_frame, debug_frame;
	struct bare_code bare;
};

static void read_layout(Elf *elf, struct code_layout *layout)
{
	uint64_t end = 0;
	GElf_Phdr header;

	for (int i = 0; layout->count < CODE_SEGMENTS_MAX && gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type != PT_LOAD || !(header.p_flags & PF_X))
			continue;
		if (!layout->count)
			layout->base = header.p_vaddr;

		uint64_t start = header.p_vaddr - layout->base;
		if (start < end || start > INT32_MAX || header.p_filesz > INT32_MAX)
			continue;
		end = start + header.p_filesz;
		layout->segments[layout->count++] =
			(struct code_segment){ header.p_offset, start, end };
	}
}

static int load_cfi(struct unwind_table *table, struct cfi_section *section, int fd,
		    const GElf_Shdr *header)
{
	if (header->sh_size > MAX_SECTION_BYTES)
		return -EFBIG;

	section->data.d_buf = calloc(1, header->sh_size + 16);
	if (!section->data.d_buf)
		return -ENOMEM;
	section->data.d_size = header->sh_size;
	section->address = header->sh_addr;
	section->is_eh_frame = section == &table->eh_frame;

	int r = file_pread_all(fd, section->data.d_buf, header->sh_size, header->sh_offset);
	return r < 0 ? r : cfi_section_index(section, &table->layout);
}

static int load(struct unwind_table *table, int fd)
{
	elf_version(EV_CURRENT);
	_cleanup_(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Ehdr header;
	size_t names;
	uint32_t entry;

	if (!elf || !gelf_getehdr(elf, &header) || elf_getshdrstrndx(elf, &names))
		return -ENOEXEC;
	table->arch = architecture_of_elf(header.e_machine);
	if (!table->arch || header.e_ident[EI_CLASS] != ELFCLASS64)
		return 0;
	read_layout(elf, &table->layout);

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr found;

		if (gelf_getshdr(section, &found) && !table->eh_frame.data.d_buf &&
		    text_equal(elf_strptr(elf, names, found.sh_name), ".eh_frame")) {
			int r = load_cfi(table, &table->eh_frame, fd, &found);
			if (r < 0)
				return r;
		}
	}

	const struct range_index *covered[] = { &table->eh_frame.functions,
						&table->debug_frame.functions };
	int r = bare_code_load(&table->bare, table->arch, fd, &table->layout, covered,
			       ARRAY_SIZE(covered));
	if (r == 0 && code_layout_place(&table->layout, header.e_entry, 1, &entry))
		bare_code_set_entry(&table->bare, entry);
	return r;
}

static uint32_t next_serial(void)
{
	static _Atomic uint64_t made;

	return made++ % UINT32_MAX + 1;
}

int unwind_table_new(int fd, struct unwind_table **ret, struct error *err)
{
	_cleanup_(unwind_table_freep) struct unwind_table *table = calloc(1, sizeof(*table));
	if (!table)
		return error_oom(err);

	table->serial = next_serial();
	int r = load(table, fd);
	if (r < 0)
		return error_set(err, r, "cannot read unwind rules");

	*ret = take_ptr(table);
	return 0;
}

size_t unwind_table_size_bytes(const struct unwind_table *table)
{
	return sizeof(*table) + cfi_section_size_bytes(&table->eh_frame) +
	       cfi_section_size_bytes(&table->debug_frame) + bare_code_size_bytes(&table->bare);
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	cfi_section_done(&table->eh_frame);
	cfi_section_done(&table->debug_frame);
	bare_code_done(&table->bare);
	free(table);
}

uint32_t unwind_table_serial(const struct unwind_table *table)
{
	return table->serial;
}

static bool find_row(struct unwind_table *table, uint32_t position, struct cfi_row *ret)
{
	return cfi_section_find(&table->eh_frame, position, ret) ||
	       cfi_section_find(&table->debug_frame, position, ret);
}

bool unwind_table_find_row(struct unwind_table *table, uint64_t file_offset, struct cfi_row *ret)
{
	uint32_t position;

	return code_layout_locate(&table->layout, file_offset, &position) &&
	       find_row(table, position, ret);
}

/* Whether this is the last byte of the padding before a function. */
static bool precedes_function(const struct range_index *functions, uint32_t position)
{
	return !range_index_find(functions, position) && range_index_find(functions, position + 1);
}

struct frame_rule unwind_table_find_rule(struct unwind_table *table, uint64_t file_offset,
					 bool is_call)
{
	struct frame_rule rule = { .kind = FRAME_UNKNOWN };
	struct cfi_row row;
	uint32_t position;

	if (!code_layout_locate(&table->layout, file_offset, &position))
		return rule;
	if (find_row(table, position, &row))
		return cfi_row_condense(&row, table->arch);
	if (!bare_code_find(&table->bare, position, is_call, &rule) && is_call &&
	    precedes_function(&table->eh_frame.functions, position))
		rule.kind = FRAME_PLANTED;
	return rule;
}
