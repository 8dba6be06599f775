/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tables of real files, whole and damaged. libdw and the compiler's rules are the judges. */
#include "testing.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "symbols/elf_file.h"
#include "unwind/cfi_row.h"
#include "unwind/code_scan.h"
#include "unwind/code_sweep.h"
#include "unwind/table_search.h"
#include "unwind/unwind_table.h"
#include "unwind/unwinder.h"

struct library {
	int fd;
	struct buffer bytes;
	struct elf_file elf;
	const Elf64_Shdr *text;
	struct unwind_table *table;
};

static void library_init(struct library *library, const void *function)
{
	struct error err;
	Dl_info info;

	if (!architecture_of_host())
		skip();
	assert_true(dladdr(function, &info));
	*library = (struct library){ .fd = open(info.dli_fname, O_RDONLY | O_CLOEXEC) };
	assert_int_equal(file_read(AT_FDCWD, info.dli_fname, GIB, &library->bytes), 0);
	assert_ok(elf_file_init(library->fd, &library->elf, &err), err);
	assert_ok(unwind_table_new(library->fd, &library->table, &err), err);
	library->text = elf_file_section(&library->elf, ".text");
}

static void library_done(struct library *library)
{
	unwind_table_free(library->table);
	elf_file_done(&library->elf);
	buffer_done(&library->bytes);
	close(library->fd);
}

/* A function of the C library that no sanitizer replaces. */
static const void *in_libc(void)
{
	return dlsym(RTLD_DEFAULT, "gnu_get_libc_version");
}

static bool cfa_agrees(const struct cfi_rules *rules, Dwarf_Frame *frame)
{
	Dwarf_Op *ops;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);
	if (count != 1 || ops[0].atom != DW_OP_bregx)
		return rules->cfa.kind == COLUMN_IS_EXPRESSION;
	return rules->cfa.kind == COLUMN_IN_REGISTER && rules->cfa.value == (int)ops[0].number &&
	       rules->cfa_offset == (int64_t)ops[0].number2;
}

static bool column_agrees(const struct cfi_rules *rules, Dwarf_Frame *frame, int number)
{
	struct cfi_column column = rules->columns[number];
	Dwarf_Op room[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, number, room, &ops, &count), 0);
	if (count == 0)
		return column.kind == COLUMN_SAME || column.kind == COLUMN_UNDEFINED;
	if (ops != room)
		return column.kind == COLUMN_AT_EXPRESSION || column.kind == COLUMN_IS_EXPRESSION;
	if (ops[0].atom == DW_OP_regx)
		return column.kind == COLUMN_IN_REGISTER && column.value == (int)ops[0].number;
	return column.kind == COLUMN_AT_OFFSET &&
	       column.value == (count > 1 ? (int64_t)ops[1].number : 0);
}

TEST(test_every_row_of_libc_equals_libdw)
{
	struct library libc;
	size_t rows = 0;

	library_init(&libc, in_libc());
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(libc.fd, ELF_C_READ, NULL);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	const struct architecture *arch = architecture_of_host();

	for (uint64_t at = 0; at < libc.text->sh_size; at++) {
		_cleanup_free_ Dwarf_Frame *frame = NULL;
		struct cfi_row row;
		Dwarf_Addr end;
		bool found = unwind_table_find_row(libc.table, libc.text->sh_offset + at,
						   &(size_t){ 0 }, &row);

		assert_int_equal(found, !dwarf_cfi_addrframe(cfi, libc.text->sh_addr + at, &frame));
		if (!found)
			continue;

		bool agrees = dwarf_frame_info(frame, NULL, &end, NULL) == row.ra_column &&
			      cfa_agrees(&row.rules, frame);
		for (int i = 0; i < arch->perf_register_count; i++)
			agrees &= i == arch->sp || column_agrees(&row.rules, frame, i);
		if (!agrees)
			fail_msg("the rows differ at %#" PRIx64, libc.text->sh_addr + at);

		/* Go on at the row's last byte, and then at the next row's first. */
		at = MAX(libc.text->sh_addr + at + 2, end) - libc.text->sh_addr - 2;
		rows++;
	}
	assert_true(rows > 10000);
	dwarf_cfi_end(cfi);
	elf_end(elf);
	library_done(&libc);
}

static bool is_plain(struct frame_rule rule)
{
	return rule.kind == FRAME_FROM_SP || rule.kind == FRAME_FROM_FP;
}

struct score {
	size_t tried, right, wrong;
};

static void score_add(struct score *score, struct frame_rule stated, struct frame_rule inferred)
{
	if (!is_plain(stated))
		return;
	score->tried++;
	if (inferred.kind == stated.kind) {
		score->right += inferred.cfa_offset == stated.cfa_offset;
		score->wrong += inferred.cfa_offset != stated.cfa_offset;
	}
}

static void score_check(struct score score, const char *name, size_t right_percent,
			size_t wrong_percent)
{
	if (score.tried < 1000 || score.right * 100 < score.tried * right_percent ||
	    score.wrong * 100 > score.tried * wrong_percent)
		fail_msg("%s: of %zu, %zu right and %zu wrong", name, score.tried, score.right,
			 score.wrong);
}

TEST(test_reading_code_finds_the_compilers_rules)
{
	const struct architecture *arch = architecture_of_host();
	struct score scan = {}, sweep = {};
	struct library libc;
	uint64_t seed = 2;

	library_init(&libc, in_libc());
	const uint8_t *code = libc.bytes.data + libc.text->sh_offset;
	size_t size = libc.text->sh_size;

	for (size_t at = 0, next; at < size; at = next) {
		struct instruction i = arch->decode(code, size, at);
		struct cfi_row row;
		bool covered = unwind_table_find_row(libc.table, libc.text->sh_offset + at,
						     &(size_t){ 0 }, &row);

		next = covered && i.length ? at + i.length : ALIGN_UP(at + 1, 16);
		if (!covered)
			continue;

		struct frame_rule stated = cfi_row_condense(&row, arch);
		if (random_below(&seed, 8) == 0)
			score_add(&scan, stated, code_scan(arch, code, size, at, false));
		if (i.flow == FLOW_CALL)
			score_add(&sweep, stated, code_sweep(arch, code, next));
	}
	score_check(scan, "scan", 85, 1);
	/* Only where calls push nothing does the sweep know for sure that a function has ended. */
	score_check(sweep, "sweep", 30, arch->link_register ? 0 : 8);
	library_done(&libc);
}

static enum unwind_lookup find_region(void *table, uint64_t address, struct unwind_region *ret)
{
	*ret = (struct unwind_region){ .end = MIB, .table = table };
	return address < ret->end ? UNWIND_REGION_FOUND : UNWIND_REGION_NONE;
}

/* Every register and word is an address in the code or on the stack, so that walks go far. */
static void walk_at_random(struct unwinder *unwinder, struct unwind_table *table,
			   const Elf64_Shdr *text, uint64_t *seed)
{
	const struct architecture *arch = architecture_of_host();
	uint64_t words[128], registers[REGISTER_COUNT], frames[32];
	size_t count;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = random_below(seed, 4) ?
				   text->sh_offset + random_below(seed, text->sh_size) :
				   GIB + 8 * random_below(seed, ARRAY_SIZE(words));
	for (size_t i = 0; i < arch->perf_register_count; i++)
		registers[i] = arch->perf_registers[i] == arch->sp ? GIB : words[i];

	struct unwind_input input = { PERF_SAMPLE_REGS_ABI_64, registers, (uint8_t *)words,
				      .stack_size = random_below(seed, sizeof(words) + 1) };
	unwinder_walk(unwinder, &input, &(struct unwind_space){ find_region, table }, frames,
		      ARRAY_SIZE(frames), &count);
	assert_in_range(count, 1, ARRAY_SIZE(frames));
	for (size_t i = 1; i < count; i++)
		assert_in_range(frames[i], 0, MIB);
}

static int damaged_copy(const struct library *library, uint64_t *seed)
{
	const Elf64_Shdr *rules = elf_file_section(&library->elf, ".eh_frame");
	const Elf64_Ehdr *header = (Elf64_Ehdr *)library->bytes.data;
	const struct {
		uint64_t offset, size;
	} parts[] = {
		{ 0, header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) },
		{ header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr) },
		{ rules->sh_offset, 64 }, /* the first CIE */
		{ rules->sh_offset, rules->sh_size },
	};
	size_t part = random_below(seed, ARRAY_SIZE(parts));
	int fd = memfd_create("damaged", MFD_CLOEXEC);

	assert_int_equal(file_write_all(fd, library->bytes.data, library->bytes.size), 0);
	for (int left = 1 + random_below(seed, 1 + parts[part].size / 32); left; left--) {
		uint8_t byte = random_below(seed, 3) ? random_next(seed) : 0xff;
		uint64_t offset = parts[part].offset + random_below(seed, parts[part].size);

		assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
	}
	if (random_below(seed, 16) == 0)
		assert_int_equal(ftruncate(fd, random_below(seed, library->bytes.size)), 0);
	return fd;
}

TEST(test_damaged_files_are_refused_or_harmless)
{
	enum {
		ROUNDS = 1500,
		WALKS = 20
	};
	struct library library;
	size_t loaded = 0;
	uint64_t seed = 3;

	library_init(&library, dlsym(RTLD_DEFAULT, "cmocka_set_test_filter"));
	struct unwinder *unwinder = unwinder_new();

	for (int round = 0; round < ROUNDS; round++) {
		_cleanup_close_ int fd = damaged_copy(&library, &seed);
		struct unwind_table *table = NULL;
		struct error err = {};

		if (unwind_table_new(fd, &table, &err) < 0) {
			assert_null(table);
			assert_true(err.message[0]);
			continue;
		}
		loaded++;
		assert_true(unwind_table_size_bytes(table) < 8 * library.bytes.size);
		for (int i = 0; i < WALKS; i++)
			walk_at_random(unwinder, table, library.text, &seed);
		unwind_table_free(table);
	}
	assert_in_range(loaded, ROUNDS / 2, ROUNDS - 1);
	unwinder_free(unwinder);
	library_done(&library);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_row_of_libc_equals_libdw),
		cmocka_unit_test(test_reading_code_finds_the_compilers_rules),
		cmocka_unit_test(test_damaged_files_are_refused_or_harmless),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
