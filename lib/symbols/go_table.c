/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The layouts are pcHeader, moduledata, functab and _func, in the Go runtime's symtab.go. */
#include "symbols/go_table.h"

#include "symbols/elf_relocations.h"
#include "symbols/file_window.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define HEADER_BYTES (8 + 8 * 8)
#define FUNCTION_BYTES 44
#define MODULE_TEXT_WORD 22
#define MAX_FUNCTIONS (4 * MIB)
#define MAX_SEARCH_BYTES (256 * MIB)

static uint64_t read_word(const struct elf_file *elf, struct cursor *c)
{
	return elf->is_64 ? cursor_u64(c) : cursor_u32(c);
}

/* Go 1.26 moved it from the table's header to the module's data. */
static uint64_t find_text(const struct elf_file *elf, const Elf64_Shdr *section, uint64_t at)
{
	const Elf64_Shdr *module = elf_file_section(elf, ".go.module");
	size_t word = elf->is_64 ? 8 : 4;

	if (module)
		return elf_read_pointer(elf, module, MODULE_TEXT_WORD * word);
	return elf_read_pointer(elf, section, at + 8 + 2 * word);
}

/* Parses what may be a table's header, at an offset into a section. Leaves text_address unset. */
static bool parse_header(const struct elf_file *elf, struct file_window *section, uint64_t at,
			 struct go_table *ret)
{
	struct cursor c = file_window_at(section, at, HEADER_BYTES);
	uint32_t magic = cursor_u32(&c);
	uint64_t start = section->start + at, size = section->size - at;
	uint64_t n_functions, names, units, pc_tables, functions;
	uint8_t pc_quantum;

	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u16(&c) != 0)
		return false;
	pc_quantum = cursor_u8(&c);
	if (pc_quantum == 0 || cursor_u8(&c) != (elf->is_64 ? 8 : 4))
		return false;
	n_functions = read_word(elf, &c);
	read_word(elf, &c); /* source files */
	read_word(elf, &c); /* text */
	names = read_word(elf, &c);
	units = read_word(elf, &c);
	read_word(elf, &c); /* file names */
	pc_tables = read_word(elf, &c);
	functions = read_word(elf, &c);
	if (c.overrun || n_functions > MAX_FUNCTIONS || names >= units || units > pc_tables ||
	    pc_tables > functions || functions >= size)
		return false;

	*ret = (struct go_table){
		.fd = elf->fd,
		.n_functions = n_functions,
		.pc_quantum = pc_quantum,
		.has_start_line = magic == MAGIC_1_20,
		.names_offset = start + names,
		.names_size = units - names,
		.pc_tables_offset = start + pc_tables,
		.pc_tables_size = functions - pc_tables,
		.functions_offset = start + functions,
		.functions_size = size - functions,
	};
	return true;
}

static bool search(const struct elf_file *elf, const char *name, uint64_t reach,
		   struct go_table *ret)
{
	const Elf64_Shdr *section = elf_file_section(elf, name);
	struct file_window window;
	struct go_table table;

	if (!section)
		return false;
	file_window_init(&window, elf->fd, section->sh_offset, section->sh_size);
	for (uint64_t at = 0; at < MIN(reach, section->sh_size); at += 4) {
		if (!parse_header(elf, &window, at, &table))
			continue;
		table.text_address = find_text(elf, section, at);
		if (!elf_file_code_segment(elf, table.text_address))
			return false;
		*ret = table;
		return true;
	}
	return false;
}

bool go_table_find(const struct elf_file *elf, struct go_table *ret)
{
	/* Before Go 1.26 a PIE's table was relocated data, which a C linker merges with others. */
	return search(elf, ".gopclntab", 1, ret) || search(elf, ".data.rel.ro.gopclntab", 1, ret) ||
	       (elf_file_section(elf, ".go.buildinfo") &&
		search(elf, ".data.rel.ro", MAX_SEARCH_BYTES, ret));
}

int go_table_visit(const struct go_table *table, go_function_visitor *visit, void *context)
{
	struct file_window index, bodies;
	uint32_t previous = 0;

	file_window_init(&index, table->fd, table->functions_offset, table->functions_size);
	file_window_init(&bodies, table->fd, table->functions_offset, table->functions_size);
	for (uint64_t i = 0; i < table->n_functions; i++) {
		struct cursor entry = file_window_at(&index, 8 * i, 12);
		uint32_t start = cursor_u32(&entry), at = cursor_u32(&entry);
		uint32_t end = cursor_u32(&entry);
		struct cursor body = file_window_at(&bodies, at, FUNCTION_BYTES);
		struct go_function function = {
			.start = table->text_address + start,
			.end = table->text_address + end,
		};
		int r;

		/* Bodies lie in order, and holding them to it keeps the reading linear. */
		if (cursor_u32(&body) != start || end < start || at <= previous)
			break;
		previous = at;
		function.name = cursor_u32(&body);
		cursor_bytes(&body, 8); /* args, deferreturn */
		function.pcsp = cursor_u32(&body);
		cursor_bytes(&body, table->has_start_line ? 21 : 17); /* pcfile to funcID */
		function.flags = cursor_u8(&body);
		if (entry.overrun || body.overrun)
			break;
		r = visit(context, &function);
		if (r < 0)
			return r;
	}
	return index.error ?: bodies.error;
}
