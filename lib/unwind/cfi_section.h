/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* cfi_section.h: a copy of .eh_frame or .debug_frame, indexed by function. Zero is an empty one. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/cfi_row.h"
#include "unwind/code_layout.h"
#include "unwind/range_index.h"

struct cfi_section {
	Elf_Data data; /* owns d_buf */
	uint64_t address;
	bool is_eh_frame;
	struct range_index functions; /* to the offsets of their entries */

	/* The CIE that was needed last. Most files have two or three. */
	bool has_cie;
	Dwarf_Off cie_offset;
	Dwarf_CIE cie;
	uint8_t pointer_encoding;
};

/* Call it with the first three fields set. Damaged entries are left out. */
int cfi_section_index(struct cfi_section *section, const struct code_layout *layout);
/* False if there is no row for this position. Adds the size of its program to *effort. */
bool cfi_section_find(struct cfi_section *section, uint32_t position, size_t *effort,
		      struct cfi_row *ret);
size_t cfi_section_size_bytes(const struct cfi_section *section);
void cfi_section_done(struct cfi_section *section);

/* Reads a DW_EH_PE pointer whose own address is given. What it cannot read is an overrun. */
uint64_t cfi_read_pointer(struct cursor *c, uint8_t encoding, uint64_t address);
