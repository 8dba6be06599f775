/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/elf_names.h"

#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/file_window.h"
#include "symbols/go_table.h"
#include "symbols/mini_debug.h"
#include "symbols/plt_stubs.h"
#include "symbols/symbol_file.h"

#define MAX_TABLE_ENTRIES (4 * SYMBOL_FILE_MAX_SYMBOLS)
#define MAX_EH_FRAME_BYTES (256 * MIB)

static const Elf64_Shdr *find_table(const struct elf_file *elf, uint32_t type)
{
	const Elf64_Shdr *table = elf ? elf_file_section_of_type(elf, type) : NULL;

	return table && elf_file_linked_section(elf, table, SHT_STRTAB) ? table : NULL;
}

/* The file with the full symbol table, or NULL. */
static const struct elf_file *find_complete(const struct elf_names *names)
{
	if (find_table(names->binary, SHT_SYMTAB))
		return names->binary;
	return find_table(names->debug, SHT_SYMTAB) ? names->debug : NULL;
}

enum names_rank elf_names_rank(const struct elf_names *names)
{
	struct go_table go;

	if (find_complete(names))
		return NAMES_COMPLETE;
	if (elf_file_section(names->binary, MINI_DEBUG_SECTION) ||
	    go_table_find(names->binary, &go))
		return NAMES_RECOVERED;
	return NAMES_EXPORTED;
}

/* "$x" and "$d.3" tell an Arm disassembler code from data. */
static bool is_mapping_symbol(const struct elf_file *elf, struct file_window *strings,
			      uint32_t name)
{
	struct cursor c;

	if (elf->machine != EM_ARM && elf->machine != EM_AARCH64 && elf->machine != EM_RISCV)
		return false;
	c = file_window_at(strings, name, 1);
	return cursor_u8(&c) == '$';
}

/* As in perf, a visible label in a text section counts, and so does data amid the code. */
static bool names_code(const struct elf_file *elf, const Elf64_Sym *symbol,
		       struct file_window *strings)
{
	uint8_t type = ELF64_ST_TYPE(symbol->st_info);
	uint8_t visibility = ELF64_ST_VISIBILITY(symbol->st_other);
	const Elf64_Shdr *section;

	if (symbol->st_shndx >= elf->n_sections || symbol->st_name == 0 ||
	    symbol->st_name >= strings->size)
		return false;
	section = &elf->sections[symbol->st_shndx];
	if (!elf_section_is_code(section))
		return false;
	if (type != STT_NOTYPE)
		return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
	return visibility != STV_HIDDEN && visibility != STV_INTERNAL &&
	       strstr(elf_file_section_name(elf, section), "text") &&
	       !is_mapping_symbol(elf, strings, symbol->st_name);
}

/* An unsized symbol reaches to the next one, so that _init would claim a stripped file's code. */
static uint64_t size_of(const struct elf_file *elf, const Elf64_Sym *symbol)
{
	const Elf64_Shdr *section = &elf->sections[symbol->st_shndx];
	const char *name;

	if (symbol->st_size > 0 || symbol->st_value != section->sh_addr)
		return symbol->st_size;
	name = elf_file_section_name(elf, section);
	return text_equal(name, ".init") || text_equal(name, ".fini") ? section->sh_size : 0;
}

/*
 * Some compilers make __vdso_clock_gettime one jump, to a function that has no symbol. That gets
 * the name too, as far as its unwind entry reaches. In the vDSO, addresses are file offsets.
 */
static void follow_jump(const struct elf_file *elf, const Elf64_Sym *symbol, uint32_t name,
			struct symbol_file *out)
{
	const struct function_range *ranges = (const struct function_range *)out->ranges.data;
	struct __attribute__((packed)) {
		uint8_t opcode;
		int32_t distance;
	} jump;
	uint64_t end = symbol->st_value + symbol->st_size;

	/* An endbr64 may come first. */
	if (elf->machine != EM_X86_64 || (symbol->st_size != 5 && symbol->st_size != 9) ||
	    file_pread_all(elf->fd, &jump, sizeof(jump), end - sizeof(jump)) < 0 ||
	    jump.opcode != 0xe9)
		return;
	for (size_t i = 0; i < out->ranges.size / sizeof(*ranges); i++)
		if (ranges[i].file_offset == end + jump.distance)
			symbol_file_add(out, ranges[i].file_offset, ranges[i].size, STB_WEAK, name);
}

static int add_table(const struct elf_file *elf, uint32_t type, bool is_vdso,
		     struct symbol_file *out)
{
	const Elf64_Shdr *table = find_table(elf, type), *string_table;
	size_t entry_size = elf_file_symbol_size(elf);
	struct file_window entries, strings;
	uint32_t base;

	if (!table)
		return 0;
	if (table->sh_size / entry_size > MAX_TABLE_ENTRIES)
		return -EFBIG;
	string_table = elf_file_linked_section(elf, table, SHT_STRTAB);
	file_window_init(&entries, elf->fd, table->sh_offset, table->sh_size);
	file_window_init(&strings, elf->fd, string_table->sh_offset, string_table->sh_size);
	base = symbol_file_add_strings(out, elf->fd, strings.start, strings.size);

	for (uint64_t at = 0;; at += entry_size) {
		struct cursor c = file_window_at(&entries, at, entry_size);
		const void *bytes = cursor_bytes(&c, entry_size);
		Elf64_Sym symbol;

		if (!bytes)
			return entries.error ?: strings.error;
		symbol = elf_file_decode_symbol(elf, bytes);
		if (!names_code(elf, &symbol, &strings))
			continue;
		if (elf->machine == EM_ARM)
			symbol.st_value &= ~UINT64_C(1); /* marks Thumb code */
		symbol_file_add(out, symbol.st_value, size_of(elf, &symbol),
				ELF64_ST_BIND(symbol.st_info), base + symbol.st_name);
		if (is_vdso)
			follow_jump(elf, &symbol, base + symbol.st_name, out);
	}
}

/* A full table repeats the exported symbols, unless strip was told to keep only some. */
static bool repeats_exports(const struct elf_file *binary, const struct elf_file *complete)
{
	const Elf64_Shdr *exports = find_table(binary, SHT_DYNSYM);
	const Elf64_Shdr *table = find_table(complete, SHT_SYMTAB);

	return !exports || (table && table->sh_size >= exports->sh_size);
}

struct go_names {
	struct symbol_file *out;
	uint32_t base;
	uint64_t size;
};

static int add_go_function(void *context, const struct go_function *function)
{
	const struct go_names *names = context;

	if (function->name < names->size && function->end > function->start)
		symbol_file_add(names->out, function->start, function->end - function->start,
				STB_GLOBAL, names->base + function->name);
	return 0;
}

static int add_go_table(const struct elf_file *elf, struct symbol_file *out)
{
	struct go_names names = { .out = out };
	struct go_table table;

	if (!go_table_find(elf, &table))
		return 0;
	names.base = symbol_file_add_strings(out, elf->fd, table.names_offset, table.names_size);
	names.size = table.names_size;
	return go_table_visit(&table, add_go_function, &names);
}

/*
 * Compilers encode an FDE's start as a 4-byte distance, outside the large code model. Any other
 * encoding reads as a range that is not code, and is left out.
 */
static int add_unwind_ranges(const struct elf_file *elf, struct symbol_file *out)
{
	const Elf64_Shdr *section = elf_file_section(elf, ".eh_frame");
	struct file_window frames;

	if (!section)
		return 0;
	file_window_init(&frames, elf->fd, section->sh_offset,
			 MIN(section->sh_size, MAX_EH_FRAME_BYTES));
	for (uint64_t at = 0;;) {
		struct cursor c = file_window_at(&frames, at, 16);
		uint64_t length = cursor_u32(&c), cie = cursor_u32(&c);
		uint64_t start = section->sh_addr + at + 8 + (int32_t)cursor_u32(&c);
		uint32_t size = cursor_u32(&c);
		const Elf64_Phdr *code = elf_file_code_segment(elf, start);

		if (c.overrun || length == 0)
			return frames.error;
		at += 4 + length;
		if (cie == 0 || size == 0 || !code ||
		    elf_file_code_segment(elf, start + size - 1) != code)
			continue;
		start += code->p_offset - code->p_vaddr;
		if (start <= UINT32_MAX)
			symbol_file_add_range(out, (struct function_range){ start, size });
	}
}

static size_t count_loaded_sections(const struct elf_file *elf)
{
	size_t last = 0;

	elf_file_foreach_section(section, elf)
		if (section->sh_flags & SHF_ALLOC)
			last = section - elf->sections;
	return last;
}

/* mini is the binary's MiniDebugInfo, which holds what .dynsym does not, or has no sections. */
static int add_names(const struct elf_names *names, const struct elf_file *mini,
		     struct symbol_file *out)
{
	const struct elf_file *binary = names->binary, *complete = find_complete(names);
	int r = complete == binary ? 0 : add_unwind_ranges(binary, out);

	if (r == 0)
		r = add_table(complete ?: mini, SHT_SYMTAB, false, out);
	if (r == 0 && !repeats_exports(binary, complete))
		r = add_table(binary, SHT_DYNSYM, names->is_vdso, out);
	if (r == 0 && !complete)
		r = add_go_table(binary, out);
	return r ?: plt_stubs_add(binary, complete ?: binary, out);
}

int elf_names_write(const struct elf_names *names, const struct build_id *id, int fd)
{
	const struct elf_file *binary = names->binary;
	const struct symbol_file_header header = {
		.id = *id,
		.machine = binary->machine,
		.segments = binary->segments,
		.n_segments = binary->n_segments,
		.n_sections = count_loaded_sections(binary),
		.partial = names->yield_to_better && elf_names_rank(names) == NAMES_EXPORTED,
	};
	_cleanup_close_ int mini_fd = find_complete(names) ? -ENOENT : mini_debug_open(binary);
	_cleanup_(elf_file_done) struct elf_file mini = {};
	_cleanup_(symbol_file_done) struct symbol_file out = {};
	int r = mini_fd < 0 ? mini_fd : elf_file_init(mini_fd, &mini, NULL);

	if (r < 0 && r != -ENOENT && r != -EBADMSG && r != -ENOEXEC)
		return r;
	symbol_file_init(&out, fd);
	return add_names(names, &mini, &out) ?: symbol_file_finish(&out, &header);
}
