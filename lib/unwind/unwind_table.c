/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/unwind_table.h"

#include <stdatomic.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "symbols/elf_file.h"
#include "unwind/bare_code.h"
#include "unwind/cfi_file.h"
#include "unwind/cfi_section.h"
#include "unwind/go_frames.h"
#include "unwind/table_search.h"

#define SEARCH_EFFORT 64
#define CODE_SCAN_EFFORT 2048

DEFINE_CLEANUP(struct unwind_table *, unwind_table_free)

/* The sources of rules, in the order in which they are asked. */
struct unwind_table {
	uint32_t serial, warmed_batch;
	const struct architecture *arch;
	struct code_layout layout;
	struct go_frames go;
	struct cfi_section eh_frame, debug_frame;
	struct bare_code bare;
	const struct range *entry_function; /* of an i386 program, or NULL */
};

static void read_layout(const struct elf_file *elf, struct code_layout *layout)
{
	uint64_t end = 0;

	elf_file_foreach_segment(segment, elf) {
		if (!elf_segment_is_code(segment) || layout->count == CODE_SEGMENTS_MAX)
			continue;
		if (!layout->count)
			layout->base = segment->p_vaddr;

		uint64_t start = segment->p_vaddr - layout->base;
		if (start < end || start > INT32_MAX || segment->p_filesz > INT32_MAX)
			continue;
		end = start + segment->p_filesz;
		layout->segments[layout->count++] =
			(struct code_segment){ segment->p_offset, start, end };
	}
}

static int load_eh_frame(struct unwind_table *table, const struct elf_file *elf)
{
	return cfi_file_read_eh_frame(elf, &table->eh_frame) ?:
		       cfi_section_index(&table->eh_frame, &table->layout);
}

static int load_cfi(struct unwind_table *table, const struct elf_file *elf)
{
	int r = load_eh_frame(table, elf);
	/* Go's .debug_frame only repeats its own table. */
	if (r < 0 || table->go.functions.count)
		return r;

	r = cfi_file_read_debug_frame(elf, &table->debug_frame);
	if (r == 0)
		return cfi_section_index(&table->debug_frame, &table->layout);

	/* The program runs without it, so its other rules are likely to be sound. */
	cfi_section_done(&table->debug_frame);
	return r == -ENOMEM ? r : 0;
}

static int load_bare_code(struct unwind_table *table, const struct elf_file *elf)
{
	const struct range_index *covered[] = { &table->go.functions, &table->eh_frame.functions,
						&table->debug_frame.functions };
	Elf64_Ehdr header;
	uint32_t entry;

	int r = bare_code_load(&table->bare, table->arch, elf->fd, &table->layout, covered,
			       ARRAY_SIZE(covered));
	if (r == 0)
		r = file_pread_all(elf->fd, &header, sizeof(header), 0);
	if (r == 0 && code_layout_place(&table->layout, header.e_entry, 1, &entry))
		bare_code_set_entry(&table->bare, entry);
	return r;
}

/* A library's entry point may be any function that happens to come first. */
static bool is_program(const struct elf_file *elf)
{
	elf_file_foreach_segment(segment, elf)
		if (segment->p_type == PT_INTERP)
			return true;
	return elf->type == ET_EXEC;
}

/* Its .eh_frame has the same form as in a 64-bit file. */
static int load_i386(struct unwind_table *table, const struct elf_file *elf)
{
	Elf32_Ehdr header;
	uint32_t entry;

	table->arch = &architecture_i386;
	read_layout(elf, &table->layout);
	int r = load_eh_frame(table, elf) ?: file_pread_all(elf->fd, &header, sizeof(header), 0);
	if (r == 0 && is_program(elf) &&
	    code_layout_place(&table->layout, header.e_entry, 1, &entry))
		table->entry_function = range_index_find(&table->eh_frame.functions, entry);
	return r;
}

static int load(struct unwind_table *table, const struct elf_file *elf)
{
	if (elf->machine == EM_386 && !elf->is_64)
		return load_i386(table, elf);

	table->arch = architecture_of_elf(elf->machine);
	if (!table->arch || !elf->is_64)
		return 0;

	read_layout(elf, &table->layout);
	int r = go_frames_load(&table->go, elf, &table->layout);
	if (r == 0)
		r = load_cfi(table, elf);
	return r < 0 ? r : load_bare_code(table, elf);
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

	_cleanup_(elf_file_done) struct elf_file elf = {};
	int r = elf_file_init(fd, &elf, err);
	if (r < 0)
		return r;

	table->serial = next_serial();
	r = load(table, &elf);
	if (r < 0)
		return error_set(err, r, "cannot read unwind rules");

	*ret = take_ptr(table);
	return 0;
}

size_t unwind_table_size_bytes(const struct unwind_table *table)
{
	return sizeof(*table) + go_frames_size_bytes(&table->go) +
	       cfi_section_size_bytes(&table->eh_frame) +
	       cfi_section_size_bytes(&table->debug_frame) + bare_code_size_bytes(&table->bare);
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	go_frames_done(&table->go);
	cfi_section_done(&table->eh_frame);
	cfi_section_done(&table->debug_frame);
	bare_code_done(&table->bare);
	free(table);
}

uint32_t unwind_table_serial(const struct unwind_table *table)
{
	return table->serial;
}

void unwind_table_warm(struct unwind_table *table, uint32_t batch)
{
	if (table->warmed_batch != batch)
		range_index_warm(&table->eh_frame.functions);
	table->warmed_batch = batch;
}

static bool find_row(struct unwind_table *table, uint32_t position, size_t *effort,
		     struct cfi_row *ret)
{
	return cfi_section_find(&table->eh_frame, position, effort, ret) ||
	       cfi_section_find(&table->debug_frame, position, effort, ret);
}

bool unwind_table_find_row(struct unwind_table *table, uint64_t file_offset, size_t *effort,
			   struct cfi_row *ret)
{
	uint32_t position;

	return code_layout_locate(&table->layout, file_offset, &position) &&
	       find_row(table, position, effort, ret);
}

bool unwind_table_is_entry_function(const struct unwind_table *table, uint64_t file_offset)
{
	const struct range *entry = table->entry_function;
	uint32_t position;

	return entry && code_layout_locate(&table->layout, file_offset, &position) &&
	       position >= entry->start && position < entry->end;
}

/* Whether this is the last byte of the padding before a function. */
static bool precedes_function(const struct range_index *functions, uint32_t position)
{
	return !range_index_find(functions, position) && range_index_find(functions, position + 1);
}

struct frame_rule unwind_table_find_rule(struct unwind_table *table, uint64_t file_offset,
					 bool is_call, size_t *effort)
{
	struct frame_rule rule = { .kind = FRAME_UNKNOWN };
	struct cfi_row row;
	uint32_t position;

	*effort += SEARCH_EFFORT;
	if (!code_layout_locate(&table->layout, file_offset, &position) ||
	    go_frames_find(&table->go, table->arch, position, is_call, &rule))
		return rule;
	if (find_row(table, position, effort, &row))
		return cfi_row_condense(&row, table->arch);
	*effort += CODE_SCAN_EFFORT;
	if (!bare_code_find(&table->bare, position, is_call, &rule) && is_call &&
	    precedes_function(&table->eh_frame.functions, position))
		rule.kind = FRAME_PLANTED;
	return rule;
}
