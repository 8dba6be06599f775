/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Linkers order and shape stubs as they please, but each stub jumps through a slot of the GOT, and
 * the slot's relocation says what it will point to. So the code is decoded, not counted.
 */
#include "symbols/plt_stubs.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/radix_sort.h"
#include "base/text.h"
#include "symbols/elf_relocations.h"
#include "symbols/file_window.h"
#include "symbols/symbol_file.h"

#define MAX_STUBS 32768
#define MAX_SECTION_BYTES (4 * MIB)
#define MAX_NAME_BYTES 1024
#define SUFFIX "@plt"

struct stub {
	uint32_t key; /* what it is sorted by: its slot's low half, and later the way to its name */
	uint32_t size;
	uint64_t address;
	uint32_t symbol; /* in .dynsym */
	bool indirect, named;
};

struct stubs {
	struct stub *items, *spare; /* room for as many again, to sort them */
	size_t count, capacity;
};

static void stubs_done(struct stubs *stubs)
{
	free(stubs->items);
	free(stubs->spare);
}

/* jmp *SLOT(%rip), after whatever endbr64, bnd or mov the linker puts first. */
static bool decode_x86_64(struct cursor c, uint64_t address, struct stub *ret)
{
	size_t size = cursor_left(&c);
	const uint8_t *code = c.next;
	const uint8_t *jump = memmem(code, size, "\xff\x25", 2);
	int32_t distance;

	if (!jump)
		return false;
	cursor_bytes(&c, jump + 2 - code);
	distance = cursor_u32(&c);
	*ret = (struct stub){ address + (c.next - code) + distance, size, .address = address };
	return !c.overrun;
}

/* [bti c;] adrp x16, PAGE; ldr x17, [x16, OFFSET]; add; [autia1716;] br x17 */
static bool decode_arm64(struct cursor c, uint64_t address, struct stub *ret)
{
	const uint8_t *code = c.next;
	uint32_t adrp = cursor_u32(&c), ldr;
	uint64_t page = address;
	int64_t pages;

	if (adrp == 0xd503245f) {
		adrp = cursor_u32(&c);
		page += 4;
	}
	ldr = cursor_u32(&c);
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return false;
	while (cursor_u32(&c) != 0xd61f0220)
		if (c.overrun)
			return false;
	pages = (int32_t)(((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3)) << 11) >> 11;
	page = (page & ~UINT64_C(0xfff)) + pages * 4096;
	*ret = (struct stub){ page + (ldr >> 10 & 0xfff) * 8, c.next - code, .address = address };
	return true;
}

/* Not every linker sets sh_entsize. A short stub is a jump and a two-byte nop. */
static size_t x86_64_stub_size(struct file_window *code)
{
	struct cursor c = file_window_at(code, 0, 8);
	const uint8_t *first = cursor_bytes(&c, 8);

	return first && first[0] == 0xff && first[1] == 0x25 && first[6] == 0x66 ? 8 : 16;
}

static int find_stubs(const struct elf_file *elf, const Elf64_Shdr *section, struct stubs *stubs)
{
	bool x86 = elf->machine == EM_X86_64;
	struct file_window code;
	size_t size;

	file_window_init(&code, elf->fd, section->sh_offset,
			 MIN(section->sh_size, MAX_SECTION_BYTES));
	size = x86 ? x86_64_stub_size(&code) : 24;
	for (uint64_t at = 0; at < code.size && stubs->count < MAX_STUBS;) {
		struct cursor c = file_window_at(&code, at, size);
		struct stub stub;

		if (!(x86 ? decode_x86_64 : decode_arm64)(c, section->sh_addr + at, &stub)) {
			at += x86 ? size : 4;
			continue;
		}
		if (array_reserve(stubs->items, stubs->capacity, stubs->count + 1) < 0)
			return -ENOMEM;
		stubs->items[stubs->count++] = stub;
		at += stub.size;
	}
	return code.error;
}

static void sort_by_key(struct stubs *stubs)
{
	radix_sort_into(stubs->spare, stubs->items, stubs->count, sizeof(struct stub));
	memcpy(stubs->items, stubs->spare, stubs->count * sizeof(struct stub));
}

static int compare_keys(const void *a, const void *b)
{
	return COMPARE(((const struct stub *)a)->key, ((const struct stub *)b)->key);
}

static struct stub *find_key(const struct stubs *stubs, uint32_t key)
{
	return bsearch(&(struct stub){ .key = key }, stubs->items, stubs->count,
		       sizeof(struct stub), compare_keys);
}

struct matching {
	const struct stubs *by_slot;
	struct stubs indirect;
};

static void match_relocation(void *context, const Elf64_Rela *relocation)
{
	struct matching *matching = context;
	struct stubs *indirect = &matching->indirect;
	uint32_t type = ELF64_R_TYPE(relocation->r_info), symbol = ELF64_R_SYM(relocation->r_info);
	struct stub *stub;

	if (!symbol && type != R_X86_64_IRELATIVE && type != R_AARCH64_IRELATIVE)
		return;
	stub = find_key(matching->by_slot, relocation->r_offset);
	if (!stub || stub->symbol || stub->indirect)
		return;
	stub->symbol = symbol;
	stub->indirect = !symbol;
	if (stub->indirect) {
		indirect->items[indirect->count] = *stub;
		indirect->items[indirect->count++].key = relocation->r_addend;
	}
}

static void add_stub(struct file_window *strings, uint64_t name_offset, const struct stub *stub,
		     struct symbol_file *out)
{
	struct cursor c = file_window_at(strings, name_offset, MAX_NAME_BYTES);
	char name[MAX_NAME_BYTES + sizeof(SUFFIX)];

	if (cursor_left(&c) == 0)
		return;
	*(char *)mempcpy(name, c.next, strnlen((const char *)c.next, cursor_left(&c))) = '\0';
	memcpy(name + strcspn(name, "@"), SUFFIX, sizeof(SUFFIX));
	symbol_file_add(out, stub->address, stub->size, STB_GLOBAL,
			symbol_file_add_name(out, name));
}

/* Both tables are read forwards, as two reads for each stub would be most of archiving's cost. */
static void name_imports(const struct elf_file *elf, struct stubs *stubs, struct symbol_file *out)
{
	const Elf64_Shdr *table = elf_file_section_of_type(elf, SHT_DYNSYM);
	const Elf64_Shdr *strings = table ? elf_file_linked_section(elf, table, SHT_STRTAB) : NULL;
	struct stub *end = stubs->items + stubs->count;
	struct file_window window;

	if (!strings)
		return;
	for (struct stub *stub = stubs->items; stub < end; stub++)
		stub->key = stub->symbol * sizeof(Elf64_Sym);
	sort_by_key(stubs);

	file_window_init(&window, elf->fd, table->sh_offset, table->sh_size);
	for (struct stub *stub = stubs->items; stub < end; stub++) {
		struct cursor c =
			file_window_at(&window, stub->key + offsetof(Elf64_Sym, st_name), 4);

		stub->key = stub->symbol ? cursor_u32(&c) : 0;
	}
	sort_by_key(stubs);

	file_window_init(&window, elf->fd, strings->sh_offset, strings->sh_size);
	for (const struct stub *stub = stubs->items; stub < end; stub++)
		if (stub->key)
			add_stub(&window, stub->key, stub, out);
}

/* Within libc, strlen() and its like are called through slots that a resolver fills. */
static void name_indirect(const struct elf_file *elf, uint32_t table_type, struct stubs *stubs,
			  struct symbol_file *out)
{
	const Elf64_Shdr *table = elf_file_section_of_type(elf, table_type);
	const Elf64_Shdr *strings = table ? elf_file_linked_section(elf, table, SHT_STRTAB) : NULL;
	struct file_window window, names;

	if (!strings || stubs->count == 0)
		return;
	file_window_init(&names, elf->fd, strings->sh_offset, strings->sh_size);
	file_window_init(&window, elf->fd, table->sh_offset, table->sh_size);
	for (uint64_t i = 0; i < SYMBOL_FILE_MAX_SYMBOLS; i++) {
		struct cursor c = file_window_at(&window, i * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
		const struct stub *end = stubs->items + stubs->count;
		struct stub *stub;
		Elf64_Sym symbol;

		cursor_copy(&c, &symbol, sizeof(symbol));
		if (c.overrun)
			return;
		if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC)
			continue;
		stub = find_key(stubs, symbol.st_value);
		if (!stub || stub->named)
			continue;
		while (stub > stubs->items && stub[-1].key == stub->key)
			stub--;
		for (; stub < end && stub->key == (uint32_t)symbol.st_value; stub++) {
			add_stub(&names, symbol.st_name, stub, out);
			stub->named = true;
		}
	}
}

static int name_stubs(const struct elf_file *binary, const struct elf_file *symbols,
		      struct stubs *stubs, struct symbol_file *out)
{
	_cleanup_free_ struct stub *indirect = calloc(stubs->count, sizeof(*indirect));
	struct matching matching = { .by_slot = stubs, .indirect.items = indirect };
	int r;

	matching.indirect.spare = stubs->spare = calloc(stubs->count, sizeof(struct stub));
	if (!indirect || !stubs->spare)
		return -ENOMEM;
	sort_by_key(stubs);
	r = elf_relocations_visit(binary, elf_file_section(binary, ".rela.plt"), match_relocation, &matching) ?:
		    elf_relocations_visit(binary, elf_file_section(binary, ".rela.dyn"),
					  match_relocation, &matching);
	if (r < 0)
		return r;
	name_imports(binary, stubs, out);

	sort_by_key(&matching.indirect);
	name_indirect(binary, SHT_DYNSYM, &matching.indirect, out);
	name_indirect(symbols, SHT_SYMTAB, &matching.indirect, out);
	return 0;
}

int plt_stubs_add(const struct elf_file *binary, const struct elf_file *symbols,
		  struct symbol_file *out)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	_cleanup_(stubs_done) struct stubs stubs = {};

	if (!binary->is_64 || (binary->machine != EM_X86_64 && binary->machine != EM_AARCH64))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const Elf64_Shdr *section = elf_file_section(binary, names[i]);
		int r = section ? find_stubs(binary, section, &stubs) : 0;

		if (r < 0)
			return r;
	}
	return stubs.count ? name_stubs(binary, symbols, &stubs, out) : 0;
}
