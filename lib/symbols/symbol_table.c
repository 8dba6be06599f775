/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "symbols/symbol_table.h"

#include <sys/mman.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/elf_names.h"
#include "symbols/file_window.h"
#include "symbols/kallsyms.h"
#include "symbols/symbol_file.h"

#define PAGE_BYTES 4096
/* How many symbols may lie within another before the rest of it goes unnamed. */
#define MAX_NESTED 32
/* Fewer strings than this are not worth a descriptor. */
#define MIN_UNREAD_BYTES (128 * KIB)
#define NAME_STEP_BYTES 512

struct entry {
	uint64_t start;
	uint32_t size;
	uint32_t name : 30; /* an offset into the strings */
	uint32_t binding : 2;
};

struct entries {
	struct entry *items;
	size_t count, capacity;
};

/* Strings that stay in their file. Two can be in hand, which is what comparing them takes. */
struct strings_file {
	int fd;
	uint64_t offset;
	struct buffer recent[2];
	unsigned turn;
};

struct symbol_table {
	struct entries named, unnamed;
	struct entries aliases; /* those that lost, of a kernel only */
	struct buffer strings;
	struct strings_file *strings_file; /* instead, or NULL */
	uint64_t strings_bytes; /* of a symbol file, with a final NUL */
	Elf64_Phdr *segments;
	size_t n_segments;
};

DEFINE_CLEANUP(struct symbol_table *, symbol_table_free)

static int entries_add(struct entries *entries, struct entry entry)
{
	if (array_reserve(entries->items, entries->capacity, entries->count + 1) < 0)
		return -ENOMEM;
	entries->items[entries->count++] = entry;
	return 0;
}

static int compare_positions(const void *a, const void *b, void *context)
{
	const struct entry *items = context;
	uint32_t i = *(const uint32_t *)a, j = *(const uint32_t *)b;

	return COMPARE(items[i].start, items[j].start) ?: COMPARE(i, j);
}

/* Aliases keep their order, on which the choice among them depends. */
static int entries_sort(struct entries *entries)
{
	_cleanup_free_ uint32_t *order = calloc(entries->count + 1, sizeof(*order));
	_cleanup_free_ struct entry *sorted = calloc(entries->count + 1, sizeof(*sorted));

	if (!order || !sorted)
		return -ENOMEM;
	for (size_t i = 0; i < entries->count; i++)
		order[i] = i;
	qsort_r(order, entries->count, sizeof(*order), compare_positions, entries->items);
	for (size_t i = 0; i < entries->count; i++)
		sorted[i] = entries->items[order[i]];
	free(entries->items);
	entries->items = take_ptr(sorted);
	entries->capacity = entries->count + 1;
	return 0;
}

static void entries_shrink(struct entries *entries)
{
	struct entry *fewer = reallocarray(entries->items, entries->count + 1, sizeof(*fewer));

	if (fewer) {
		entries->items = fewer;
		entries->capacity = entries->count + 1;
	}
}

static const struct entry *entries_find(const struct entries *entries, uint64_t position)
{
	size_t low = array_count_up_to(entries->items, entries->count, start, position);

	for (size_t back = 1; back <= MIN(low, MAX_NESTED); back++) {
		const struct entry *entry = &entries->items[low - back];

		if (position - entry->start < entry->size)
			return entry;
	}
	return NULL;
}

/* NULL if it cannot be read. */
static const char *read_name(struct strings_file *file, uint64_t start, uint64_t end)
{
	struct buffer *name = &file->recent[file->turn++ % ARRAY_SIZE(file->recent)];

	for (name->size = 0;;) {
		size_t step = MIN(NAME_STEP_BYTES, end - start - name->size);
		char *room = buffer_reserve(name, step + 1);

		if (!room ||
		    file_pread_all(file->fd, room, step, file->offset + start + name->size) < 0)
			return NULL;
		room[step] = '\0';
		if (strlen(room) < NAME_STEP_BYTES)
			return (const char *)name->data;
		name->size += step;
	}
}

static const char *name_of(const struct symbol_table *table, const struct entry *entry)
{
	if (table->strings_file)
		return read_name(table->strings_file, entry->name, table->strings_bytes - 1);
	return (const char *)table->strings.data + entry->name;
}

/*
 * An unsized symbol reaches to the next. So of unsized aliases, which is all that kallsyms has,
 * only the last gets a size, and wins by it.
 */
static void extend_unsized(struct entries *entries, uint64_t max_size)
{
	for (size_t i = 0; i < entries->count; i++) {
		struct entry *entry = &entries->items[i];

		if (entry->size > 0)
			continue;
		if (i + 1 < entries->count && entry[1].start - entry->start <= max_size)
			entry->size = entry[1].start - entry->start;
		else
			entry->size = -entry->start % PAGE_BYTES + PAGE_BYTES;
	}
}

static bool has_better_name(const char *challenger, const char *holder, symbol_demangler *demangle)
{
	_cleanup_free_ char *demangled_a = demangle ? demangle(challenger) : NULL;
	_cleanup_free_ char *demangled_b = demangle ? demangle(holder) : NULL;
	const char *a = demangled_a ?: challenger, *b = demangled_b ?: holder;

	return (COMPARE(strspn(b, "_"), strspn(a, "_")) ?: COMPARE(strlen(a), strlen(b))) > 0;
}

/* perf prefers a size, then a strong binding, few leading underscores and many letters. */
static bool is_better(const struct symbol_table *table, const struct entry *challenger,
		      const struct entry *holder, symbol_demangler *demangle)
{
	static const int strength[4] = { [STB_WEAK] = -1, [STB_GLOBAL] = 1 };
	int order = COMPARE(challenger->size > 0, holder->size > 0) ?:
			    COMPARE(strength[challenger->binding], strength[holder->binding]);

	if (order != 0)
		return order > 0;
	return has_better_name(name_of(table, challenger) ?: "", name_of(table, holder) ?: "",
			       demangle);
}

static int drop_aliases(struct symbol_table *table, symbol_demangler *demangle, bool remember)
{
	struct entry *items = table->named.items;
	size_t kept = 0;

	for (size_t i = 0; i < table->named.count; i++) {
		struct entry loser = items[i];

		if (kept == 0 || items[kept - 1].start != items[i].start) {
			items[kept++] = items[i];
			continue;
		}
		if (is_better(table, &items[i], &items[kept - 1], demangle)) {
			loser = items[kept - 1];
			items[kept - 1] = items[i];
		}
		if (remember && entries_add(&table->aliases, loser) < 0)
			return -ENOMEM;
	}
	table->named.count = kept;
	return 0;
}

/* Most ranges are those of named functions, and so would never be looked at. */
static void drop_named_ranges(struct symbol_table *table)
{
	struct entries *ranges = &table->unnamed;
	size_t kept = 0;

	for (size_t i = 0; i < ranges->count; i++) {
		const struct entry range = ranges->items[i];
		const struct entry *named =
			entries_find(&table->named, range.start + range.size - 1);

		if (!named || named->start != range.start)
			ranges->items[kept++] = range;
	}
	ranges->count = kept;
}

static int leave_strings(struct symbol_table *table, int fd, const Elf64_Shdr *section)
{
	struct strings_file *file = table->strings_file = calloc(1, sizeof(*file));

	if (!file)
		return -ENOMEM;
	file->offset = section->sh_offset;
	file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return file->fd < 0 ? negative_errno() : 0;
}

static int read_strings(struct symbol_table *table, int fd, const Elf64_Shdr *section, bool is_lean)
{
	if (section->sh_size > SYMBOL_FILE_MAX_STRINGS_BYTES)
		return -EFBIG;
	table->strings_bytes = section->sh_size + 1;
	if (is_lean && section->sh_size >= MIN_UNREAD_BYTES)
		return leave_strings(table, fd, section);
	buffer_add_zeros(&table->strings, table->strings_bytes);
	if (table->strings.failed)
		return -ENOMEM;
	return file_pread_all(fd, table->strings.data, section->sh_size, section->sh_offset);
}

static int read_symbols(struct symbol_table *table, const struct elf_file *elf,
			const Elf64_Shdr *section)
{
	struct file_window window;
	int r = 0;

	file_window_init(&window, elf->fd, section->sh_offset, section->sh_size);
	for (uint64_t i = 1; r == 0 && i < SYMBOL_FILE_MAX_SYMBOLS; i++) {
		struct cursor c = file_window_at(&window, i * sizeof(Elf64_Sym), sizeof(Elf64_Sym));
		const Elf64_Phdr *code;
		Elf64_Sym symbol;

		cursor_copy(&c, &symbol, sizeof(symbol));
		if (c.overrun)
			return window.error;
		code = elf_file_code_segment(elf, symbol.st_value);
		if (!code || symbol.st_name >= table->strings_bytes)
			continue;
		r = entries_add(&table->named,
				(struct entry){
					.start = symbol.st_value - code->p_vaddr + code->p_offset,
					.size = MIN(symbol.st_size, UINT32_MAX),
					.name = symbol.st_name,
					.binding = ELF64_ST_BIND(symbol.st_info) <= STB_WEAK ?
							   ELF64_ST_BIND(symbol.st_info) :
							   STB_LOCAL,
				});
	}
	return r;
}

static int read_ranges(struct symbol_table *table, int fd, const Elf64_Shdr *section)
{
	struct file_window window;
	int r = 0;

	file_window_init(&window, fd, section->sh_offset, section->sh_size);
	for (uint64_t i = 0; r == 0 && i < SYMBOL_FILE_MAX_SYMBOLS; i++) {
		struct function_range range;
		struct cursor c = file_window_at(&window, i * sizeof(range), sizeof(range));

		cursor_copy(&c, &range, sizeof(range));
		if (c.overrun)
			return window.error;
		r = entries_add(&table->unnamed,
				(struct entry){ .start = range.file_offset, .size = range.size });
	}
	return r;
}

/* Takes the segments from elf. */
static int read_symbol_file(struct symbol_table *table, struct elf_file *elf, bool is_lean)
{
	const Elf64_Shdr *symbols = elf_file_section_of_type(elf, SHT_SYMTAB) ?:
					    elf_file_section_of_type(elf, SHT_DYNSYM);
	const Elf64_Shdr *strings = elf_file_section(elf, ".strtab");
	const Elf64_Shdr *ranges = elf_file_section(elf, SYMBOL_FILE_RANGES);
	int r;

	if (!symbols || !strings || !ranges)
		return -ENOEXEC;
	r = read_strings(table, elf->fd, strings, is_lean) ?: read_symbols(table, elf, symbols);
	if (r < 0)
		return r;
	table->segments = take_ptr(elf->segments);
	table->n_segments = elf->n_segments;
	return read_ranges(table, elf->fd, ranges);
}

/* Goes through a symbol file, so that a binary and its entry in an archive cannot disagree. */
static int read_binary(struct symbol_table *table, const struct elf_file *binary, int debug_fd)
{
	_cleanup_(elf_file_done) struct elf_file debug = {};
	_cleanup_(elf_file_done) struct elf_file converted = {};
	_cleanup_close_ int fd = memfd_create("symbols", MFD_CLOEXEC);
	struct elf_names names = { .binary = binary };

	if (fd < 0)
		return negative_errno();
	if (debug_fd >= 0 && elf_file_init(debug_fd, &debug, NULL) == 0)
		names.debug = &debug;
	return elf_names_write(&names, &binary->build_id, fd) ?:
		       elf_file_init(fd, &converted, NULL)    ?:
		       read_symbol_file(table, &converted, false);
}

static int load_elf(int fd, int debug_fd, bool is_lean, symbol_demangler *demangle,
		    struct symbol_table **ret, struct error *err)
{
	_cleanup_(symbol_table_freep) struct symbol_table *table = calloc(1, sizeof(*table));
	_cleanup_(elf_file_done) struct elf_file elf = {};
	int r;

	if (!table)
		return error_oom(err);
	r = elf_file_init(fd, &elf, err);
	if (r < 0)
		return r;
	r = elf_file_section(&elf, SYMBOL_FILE_RANGES) ? read_symbol_file(table, &elf, is_lean) :
							 read_binary(table, &elf, debug_fd);
	if (r < 0)
		return error_set(err, r, "cannot read the symbols");
	if (entries_sort(&table->named) < 0)
		return error_oom(err);
	extend_unsized(&table->named, UINT32_MAX);
	drop_aliases(table, demangle, false);
	drop_named_ranges(table);
	entries_shrink(&table->named);
	if (entries_sort(&table->unnamed) < 0)
		return error_oom(err);
	*ret = take_ptr(table);
	return 0;
}

int symbol_table_load_elf(int fd, int debug_fd, symbol_demangler *demangle,
			  struct symbol_table **ret, struct error *err)
{
	return load_elf(fd, debug_fd, false, demangle, ret, err);
}

int symbol_table_load_lean(int fd, symbol_demangler *demangle, struct symbol_table **ret)
{
	return load_elf(fd, -1, true, demangle, ret, NULL);
}

static int add_kernel_symbol(void *context, const struct kernel_symbol *symbol)
{
	struct symbol_table *table = context;
	struct entry entry = { symbol->address, 0, table->strings.size, symbol->binding };

	if (table->named.count >= SYMBOL_FILE_MAX_SYMBOLS ||
	    table->strings.size >= SYMBOL_FILE_MAX_STRINGS_BYTES)
		return -EFBIG;
	buffer_add(&table->strings, symbol->name, strlen(symbol->name) + 1);
	return table->strings.failed ? -ENOMEM : entries_add(&table->named, entry);
}

int symbol_table_load_kallsyms(const char *path, struct symbol_table **ret, struct error *err)
{
	_cleanup_(symbol_table_freep) struct symbol_table *table = calloc(1, sizeof(*table));
	int r;

	if (!table)
		return error_oom(err);
	r = kallsyms_visit(path, add_kernel_symbol, table, err);
	if (r < 0)
		return r;
	if (entries_sort(&table->named) < 0)
		return error_oom(err);
	/* A wider gap is the one after the kernel, or after a module. */
	extend_unsized(&table->named, 2 * MIB);
	if (drop_aliases(table, NULL, true) < 0)
		return error_oom(err);
	*ret = take_ptr(table);
	return 0;
}

void symbol_table_free(struct symbol_table *table)
{
	if (!table)
		return;
	free(table->named.items);
	free(table->unnamed.items);
	free(table->aliases.items);
	buffer_done(&table->strings);
	if (table->strings_file) {
		closep(&table->strings_file->fd);
		buffer_done(&table->strings_file->recent[0]);
		buffer_done(&table->strings_file->recent[1]);
		free(table->strings_file);
	}
	free(table->segments);
	free(table);
}

bool symbol_table_find(const struct symbol_table *table, uint64_t position, struct symbol *ret)
{
	const struct entry *named = entries_find(&table->named, position);
	const struct entry *entry = named ?: entries_find(&table->unnamed, position);

	if (!entry)
		return false;
	*ret = (struct symbol){ entry->start, entry->size, named ? name_of(table, named) : NULL };
	return true;
}

bool symbol_table_position_of(const struct symbol_table *table, const char *name, uint64_t *ret)
{
	const struct entries *lists[] = { &table->aliases, &table->named };

	for (size_t list = 0; list < ARRAY_SIZE(lists); list++)
		for (size_t i = 0; i < lists[list]->count; i++)
			if (text_equal(name_of(table, &lists[list]->items[i]), name)) {
				*ret = lists[list]->items[i].start;
				return true;
			}
	return false;
}

uint64_t symbol_table_address(const struct symbol_table *table, uint64_t position)
{
	for (size_t i = 0; i < table->n_segments; i++) {
		const Elf64_Phdr *segment = &table->segments[i];

		if (elf_segment_is_code(segment) && position - segment->p_offset < segment->p_memsz)
			return position - segment->p_offset + segment->p_vaddr;
	}
	return position;
}
