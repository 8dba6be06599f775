/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/cfi_section.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/warm.h"
#include "unwind/leb128.h"

enum {
	POINTER_FORMAT = 0x0f,
	POINTER_BASE = 0x70
};

/* These bound the time of one search. GCC's own longest function has 20 KB of rules. */
#define MAX_INSTRUCTION_BYTES (64 * KIB)
#define MAX_CIE_BYTES 256
#define NEARBY_ENTRIES_BYTES 384

static const unsigned char elf_identity[EI_NIDENT] = {
	[EI_CLASS] = ELFCLASS64,
	[EI_DATA] = ELFDATA2LSB,
};

struct function_entry {
	uint64_t address, size;
	struct cursor instructions;
};

static uint64_t read_pointer_value(struct cursor *c, uint8_t format)
{
	switch (format) {
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(c);
	case DW_EH_PE_udata4:
		return cursor_u32(c);
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(c);
	default:
		c->overrun = true;
		return 0;
	}
}

uint64_t cfi_read_pointer(struct cursor *c, uint8_t encoding, uint64_t address)
{
	uint8_t base = encoding & POINTER_BASE;

	if (base != DW_EH_PE_absptr && base != DW_EH_PE_pcrel)
		c->overrun = true;
	return read_pointer_value(c, encoding & POINTER_FORMAT) + (base ? address : 0);
}

static bool read_pointer_encoding(const Dwarf_CIE *cie, uint8_t *ret)
{
	*ret = DW_EH_PE_absptr;
	if (cie->augmentation[0] != 'z')
		return !cie->augmentation[0];

	struct cursor c = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
	for (const char *letter = cie->augmentation + 1; *letter && !c.overrun; letter++) {
		if (*letter == 'R')
			*ret = cursor_u8(&c);
		else if (*letter == 'L')
			cursor_u8(&c);
		else if (*letter == 'P')
			read_pointer_value(&c, cursor_u8(&c) & POINTER_FORMAT);
	}
	return !c.overrun;
}

static int next_entry(struct cfi_section *section, Dwarf_Off offset, Dwarf_Off *ret_next,
		      Dwarf_CFI_Entry *ret)
{
	return dwarf_next_cfi(elf_identity, &section->data, section->is_eh_frame, offset, ret_next,
			      ret);
}

static bool is_short_entry(const struct cfi_section *section, Dwarf_Off offset)
{
	struct cursor c = cursor_over(section->data.d_buf, section->data.d_size);

	cursor_bytes(&c, offset);
	uint64_t size = cursor_u32(&c);
	if (size == DWARF3_LENGTH_64_BIT)
		size = cursor_u64(&c);
	return !c.overrun && size <= MAX_CIE_BYTES;
}

static bool select_cie(struct cfi_section *section, Dwarf_Off offset)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (section->has_cie && section->cie_offset == offset)
		return true;

	section->has_cie = false;
	if (!is_short_entry(section, offset) || next_entry(section, offset, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry) ||
	    entry.cie.initial_instructions > entry.cie.initial_instructions_end ||
	    !read_pointer_encoding(&entry.cie, &section->pointer_encoding))
		return false;

	section->has_cie = true;
	section->cie_offset = offset;
	section->cie = entry.cie;
	return true;
}

static bool read_function(struct cfi_section *section, const Dwarf_CFI_Entry *entry,
			  struct function_entry *ret)
{
	const Dwarf_FDE *fde = &entry->fde;

	if (dwarf_cfi_cie_p(entry) || fde->start > fde->end ||
	    !select_cie(section, fde->CIE_pointer))
		return false;

	struct cursor c = cursor_over(fde->start, fde->end - fde->start);
	uint64_t address = section->address + (fde->start - (uint8_t *)section->data.d_buf);

	ret->address = cfi_read_pointer(&c, section->pointer_encoding, address);
	ret->size = read_pointer_value(&c, section->pointer_encoding & POINTER_FORMAT);
	if (section->cie.augmentation[0] == 'z')
		cursor_bytes(&c, cursor_uleb128(&c));
	ret->instructions = c;
	return !c.overrun && cursor_left(&c) <= MAX_INSTRUCTION_BYTES;
}

int cfi_section_index(struct cfi_section *section, const struct code_layout *layout)
{
	for (Dwarf_Off offset = 0, next = 0; offset < section->data.d_size; offset = next) {
		struct function_entry function;
		Dwarf_CFI_Entry entry;
		uint32_t start;

		int r = next_entry(section, offset, &next, &entry);
		if (r > 0 || next <= offset)
			break;
		/* Linkers leave the entries of discarded functions behind, at address 0. */
		if (r < 0 || !read_function(section, &entry, &function) || !function.address ||
		    !function.size ||
		    !code_layout_place(layout, function.address, function.size, &start))
			continue;

		r = range_index_add(&section->functions,
				    (struct range){ start, start + function.size, offset });
		if (r < 0)
			return r;
	}
	return range_index_seal(&section->functions);
}

/* Neighbouring functions mostly have neighbouring entries, so both cache misses can overlap. */
static const struct range *find_function(const struct cfi_section *section, uint32_t position)
{
	if (!section->functions.count)
		return NULL;
	warm_soon((char *)section->data.d_buf + range_index_guess(&section->functions, position),
		  NEARBY_ENTRIES_BYTES);
	return range_index_find(&section->functions, position);
}

bool cfi_section_find(struct cfi_section *section, uint32_t position, size_t *effort,
		      struct cfi_row *ret)
{
	const struct range *range = find_function(section, position);
	const Dwarf_CIE *cie = &section->cie;
	struct function_entry function;
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (!range || next_entry(section, range->value, &next, &entry) != 0 ||
	    !read_function(section, &entry, &function))
		return false;

	struct cfi_program program = {
		.section = cursor_over(section->data.d_buf, section->data.d_size),
		.initial_instructions =
			cursor_over(cie->initial_instructions,
				    cie->initial_instructions_end - cie->initial_instructions),
		.instructions = function.instructions,
		.code_alignment = cie->code_alignment_factor,
		.data_alignment = cie->data_alignment_factor,
		.ra_column = cie->return_address_register,
		.signal_frame = strchr(cie->augmentation, 'S'),
	};
	*effort += cursor_left(&program.initial_instructions) + cursor_left(&program.instructions);
	return cfi_row_build(&program, position - range->start, ret);
}

size_t cfi_section_size_bytes(const struct cfi_section *section)
{
	return section->data.d_size + range_index_size_bytes(&section->functions);
}

void cfi_section_done(struct cfi_section *section)
{
	free(section->data.d_buf);
	range_index_done(&section->functions);
	*section = (struct cfi_section){};
}
