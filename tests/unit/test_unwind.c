/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The walker, on stacks and rules that are written out by hand. */
#include "testing.h"

#include <dwarf.h>
#include <elf.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "unwind/architecture.h"
#include "unwind/dwarf_expression.h"
#include "unwind/range_index.h"
#include "unwind/unwind_table.h"
#include "unwind/unwinder.h"

/* A made-up process: one file with a function every 0x100 bytes, and four mappings without. */
enum {
	FILE_BASE = 0x400000,
	FILE_BYTES = 0x2000,
	CODE_START = 0x1000,
	FUNCTION_BYTES = 0x100
};
enum {
	JIT = 0x500000,
	PENDING = 0x600000,
	UNREADABLE = 0x700000,
	PYTHON = 0x800000,
	PYTHON_END = 0x810000,
	MAPPING_BYTES = 0x10000
};
enum {
	STACK = 0x7f0000,
	STACK_WORDS = 96
};
enum {
	RBX = 3,
	RBP = 6,
	RSP = 7,
	RIP = 16,
	X29 = 29,
	X30 = 30
};

enum function {
	START,
	LEAF,
	PUSHER,
	FRAMED,
	ON_RBX,
	SAVES_RBX,
	LONG_WINDED,
	FUNCTION_COUNT
};

#define IN(function) (FILE_BASE + CODE_START + (function)*FUNCTION_BYTES + 0x10)
#define WORD(index) (STACK + 8 * (index))

struct program {
	uint8_t size, bytes[15];
};

#define PROGRAM(...)                                \
	{                                           \
		sizeof((uint8_t[]){ __VA_ARGS__ }), \
		{                                   \
			__VA_ARGS__                 \
		}                                   \
	}

struct machine {
	uint16_t elf_machine;
	struct program initial, functions[FUNCTION_COUNT];
};

static const struct machine x86_64 = {
	EM_X86_64,
	PROGRAM(DW_CFA_def_cfa, RSP, 8, DW_CFA_offset + RIP, 1),
	{
		[START] = PROGRAM(DW_CFA_undefined, RIP),
		[PUSHER] = PROGRAM(DW_CFA_def_cfa_offset, 16, DW_CFA_offset + RBP, 2),
		[FRAMED] = PROGRAM(DW_CFA_def_cfa, RBP, 16, DW_CFA_offset + RBP, 2),
		[ON_RBX] = PROGRAM(DW_CFA_def_cfa, RBX, 16),
		[LONG_WINDED] = PROGRAM(DW_CFA_def_cfa_expression, 2, DW_OP_breg7, 8),
		[SAVES_RBX] = PROGRAM(DW_CFA_def_cfa_offset, 16, DW_CFA_offset + RBX, 2),
	},
};

static const struct machine arm64 = {
	EM_AARCH64,
	PROGRAM(DW_CFA_def_cfa, 31, 0),
	{
		[START] = PROGRAM(DW_CFA_undefined, X30),
		[FRAMED] = PROGRAM(DW_CFA_AARCH64_negate_ra_state, DW_CFA_def_cfa_offset, 32,
				   DW_CFA_offset + X29, 4, DW_CFA_offset + X30, 3),
	},
};

struct walk_case {
	const char *name;
	const struct machine *machine;
	uint64_t pc, fp, rbx, lr;
	uint64_t stack[STACK_WORDS];
	uint64_t kernel_chain[8]; /* up to a zero */
	enum unwind_result result;
	uint64_t callers[8]; /* up to a zero */
};

#define SIGNED(address) ((address) | UINT64_C(0x0035) << 48)

static const struct walk_case walk_cases[] = {
	{ "rules alone", &x86_64, IN(LEAF), .stack = { IN(PUSHER), 0, IN(START) },
	  .result = UNWIND_WHOLE, .callers = { IN(PUSHER), IN(START) } },
	{ "the leaf is outermost", &x86_64, IN(START), .result = UNWIND_WHOLE },
	{ "a callee restores the frame pointer", &x86_64, IN(PUSHER), .fp = 1,
	  .stack = { WORD(6), IN(FRAMED), [7] = IN(START) }, .result = UNWIND_WHOLE,
	  .callers = { IN(FRAMED), IN(START) } },
	{ "a callee restores another register", &x86_64, IN(SAVES_RBX), .rbx = 1,
	  .stack = { WORD(6), IN(ON_RBX), [7] = IN(START) }, .result = UNWIND_WHOLE,
	  .callers = { IN(ON_RBX), IN(START) } },
	{ "a return address that is not code", &x86_64, IN(LEAF), .stack = { IN(LEAF), 0x1234 },
	  .result = UNWIND_CUT, .callers = { IN(LEAF) } },
	{ "a null return address proves nothing", &x86_64, IN(LEAF), .result = UNWIND_CUT },
	{ "a leaf outside all code", &x86_64, 0x1234, .stack = { IN(START) },
	  .result = UNWIND_CUT },
	{ "from JIT code to rules and back", &x86_64, JIT + 1, .fp = WORD(2),
	  .stack = { [2] = 7, IN(PUSHER), WORD(8), JIT + 2, [9] = IN(START) },
	  .result = UNWIND_WHOLE, .callers = { IN(PUSHER), JIT + 2, IN(START) } },
	{ "Python's trampolines have no frame pointer", &x86_64, PYTHON_END - 11,
	  .stack = { PYTHON_END - 5, 0, IN(START) }, .result = UNWIND_WHOLE,
	  .callers = { PYTHON_END - 5, IN(START) } },
	{ "a stale frame pointer is taken back", &x86_64, JIT + 1, .fp = WORD(2),
	  .stack = { [3] = IN(LEAF), IN(LEAF), 0x1234 }, .result = UNWIND_CUT },
	{ "a frame record that points to itself", &x86_64, JIT + 1, .fp = WORD(0),
	  .stack = { WORD(0), JIT + 2 }, .result = UNWIND_CUT },
	{ "a pointer to a function is no return address", &x86_64, JIT + 1, .fp = WORD(0),
	  .stack = { 0, IN(LEAF) - 0x10 }, .result = UNWIND_CUT },
	{ "makecontext() plants one", &x86_64, IN(LEAF), .stack = { IN(PUSHER) - 0x10 },
	  .result = UNWIND_WHOLE, .callers = { IN(PUSHER) - 0x10 } },
	{ "a table is being loaded", &x86_64, IN(LEAF), .stack = { PENDING + 1, IN(START) },
	  .result = UNWIND_PENDING, .callers = { PENDING + 1 } },
	{ "a table cannot be had", &x86_64, IN(LEAF), .fp = WORD(1),
	  .stack = { UNREADABLE + 1, 0, IN(START) }, .result = UNWIND_CUT,
	  .callers = { UNREADABLE + 1 } },
	{ "the kernel goes on beyond the copy", &x86_64, IN(LEAF), .fp = WORD(2),
	  .stack = { IN(FRAMED), 0, WORD(9000), IN(FRAMED) + 1 },
	  .kernel_chain = { IN(LEAF), IN(FRAMED) + 1, JIT + 1, IN(START) }, .result = UNWIND_WHOLE,
	  .callers = { IN(FRAMED), IN(FRAMED) + 1, JIT + 1, IN(START) } },
	{ "but not past a frame without a record", &x86_64, IN(FRAMED), .fp = WORD(9000),
	  .kernel_chain = { IN(FRAMED), IN(LEAF), IN(START) }, .result = UNWIND_CUT,
	  .callers = { IN(LEAF) } },
	{ "nor from another record than ours", &x86_64, IN(PUSHER), .fp = WORD(8000),
	  .stack = { WORD(9000), IN(FRAMED) }, .kernel_chain = { IN(PUSHER), IN(START) },
	  .result = UNWIND_CUT, .callers = { IN(FRAMED) } },
	{ "nor from a JIT's pointer to a table of functions", &x86_64, JIT + 1, .fp = 0x9000,
	  .kernel_chain = { JIT + 1, IN(LEAF) }, .result = UNWIND_CUT },
	{ "arm64: a leaf, and a signed return address", &arm64, IN(LEAF), .lr = IN(FRAMED),
	  .stack = { 0, SIGNED(IN(START)) }, .result = UNWIND_WHOLE,
	  .callers = { IN(FRAMED), IN(START) } },
	{ "arm64: the link register serves once", &arm64, IN(LEAF), .lr = IN(LEAF) + 4,
	  .result = UNWIND_CUT, .callers = { IN(LEAF) + 4 } },
	{ "arm64: a record in the middle of a JIT frame", &arm64, JIT + 4, .fp = WORD(2),
	  .stack = { [2] = WORD(10), SIGNED(IN(FRAMED)), [11] = IN(START) }, .result = UNWIND_WHOLE,
	  .callers = { IN(FRAMED), IN(START) } },
};

static void add_entry(struct buffer *out, const void *head, size_t size, struct program program,
		      size_t nops)
{
	buffer_add_u32(out, size + sizeof(program.bytes) + nops);
	buffer_add(out, head, size);
	buffer_add(out, program.bytes, sizeof(program.bytes)); /* zeros are DW_CFA_nop */
	buffer_add_zeros(out, nops);
}

/* It has no section headers, so the program header must lead to its rules. */
static struct unwind_table *make_table(const struct machine *machine)
{
	enum {
		INDEX = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Phdr),
		RULES = INDEX + 12
	};
	const Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB },
		.e_machine = machine->elf_machine,
		.e_phoff = sizeof(Elf64_Ehdr),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 2,
	};
	const Elf64_Phdr segments[] = {
		{ PT_LOAD, PF_R | PF_X, .p_vaddr = FILE_BASE, .p_filesz = FILE_BYTES },
		{ PT_GNU_EH_FRAME, PF_R, INDEX, .p_vaddr = FILE_BASE + INDEX, .p_filesz = 12 },
	};
	const uint8_t cie[] = { 0, 0, 0, 0, 1, 0, 1, 0x78, machine == &arm64 ? X30 : RIP };
	_cleanup_(buffer_done) struct buffer file = {};

	buffer_add(&file, &header, sizeof(header));
	buffer_add(&file, segments, sizeof(segments));
	buffer_add(&file, (uint8_t[]){ 1, DW_EH_PE_udata8, DW_EH_PE_omit, DW_EH_PE_omit }, 4);
	buffer_add_u64(&file, FILE_BASE + RULES);
	add_entry(&file, cie, sizeof(cie), machine->initial, 0);
	for (int i = 0; i < FUNCTION_COUNT; i++) {
		uint32_t fde[] = { file.size + 4 - RULES, IN(i) - 0x10, 0, FUNCTION_BYTES - 8, 0 };

		add_entry(&file, fde, sizeof(fde), machine->functions[i],
			  i == LONG_WINDED ? 3000 : 0);
	}
	buffer_add_zeros(&file, FILE_BYTES - file.size);

	_cleanup_close_ int fd = memfd_create("program", MFD_CLOEXEC);
	struct unwind_table *table = NULL;
	struct error err;
	assert_int_equal(file_write_all(fd, file.data, file.size), 0);
	assert_ok(unwind_table_new(fd, &table, &err), err);
	return table;
}

static enum unwind_lookup find_region(void *table, uint64_t address, struct unwind_region *ret)
{
	uint64_t start = address - address % MAPPING_BYTES;

	*ret = (struct unwind_region){ start, start + MAPPING_BYTES, 0,
				       start == FILE_BASE ? table : NULL, start == PYTHON };
	if (start == FILE_BASE || start == JIT || start == PYTHON)
		return UNWIND_REGION_FOUND;
	if (start == UNREADABLE)
		return UNWIND_REGION_UNREADABLE;
	return start == PENDING ? UNWIND_REGION_PENDING : UNWIND_REGION_NONE;
}

static size_t length(const uint64_t *addresses)
{
	size_t count = 0;

	while (addresses[count])
		count++;
	return count;
}

static enum unwind_result walk(struct unwinder *unwinder, const struct walk_case *c, uint64_t abi,
			       uint64_t *frames, size_t max_frames, size_t *ret_count)
{
	const struct architecture *arch = architecture_of_elf(c->machine->elf_machine);
	uint64_t values[REGISTER_COUNT] = { [RBX] = c->rbx, [X30] = c->lr },
		 sampled[REGISTER_COUNT];
	struct unwind_table *table = make_table(c->machine);

	values[arch->pc] = c->pc;
	values[arch->sp] = STACK;
	values[arch->fp] = c->fp;
	for (size_t i = 0; i < arch->perf_register_count; i++)
		sampled[i] = values[arch->perf_registers[i]];

	struct unwind_input input = {
		.abi = abi,
		.registers = sampled,
		.stack = (const uint8_t *)c->stack,
		.stack_size = sizeof(c->stack),
		.kernel_chain = c->kernel_chain,
		.kernel_chain_length = length(c->kernel_chain),
	};
	enum unwind_result result =
		unwinder_walk(unwinder, &input, &(struct unwind_space){ find_region, table },
			      frames, max_frames, ret_count);
	unwind_table_free(table);
	return result;
}

TEST(test_walks)
{
	for (const struct walk_case *c = walk_cases; c < walk_cases + ARRAY_SIZE(walk_cases); c++) {
		struct unwinder *unwinder =
			unwinder_new_for(architecture_of_elf(c->machine->elf_machine), 48);
		uint64_t frames[16];
		size_t count;

		enum unwind_result result =
			walk(unwinder, c, PERF_SAMPLE_REGS_ABI_64, frames, 16, &count);
		if (result != c->result || count != 1 + length(c->callers) || frames[0] != c->pc ||
		    memcmp(frames + 1, c->callers, (count - 1) * sizeof(*frames)) != 0)
			fail_msg("%s: result %d with %zu frames", c->name, result, count);
		unwinder_free(unwinder);
	}
}

TEST(test_frame_limit_cuts)
{
	struct unwinder *unwinder = unwinder_new_for(&architecture_x86_64, 48);
	uint64_t frames[3];
	size_t count;

	for (size_t limit = 0; limit <= 3; limit++) {
		assert_int_equal(
			walk(unwinder, walk_cases, PERF_SAMPLE_REGS_ABI_64, frames, limit, &count),
			limit == 3 ? UNWIND_WHOLE : UNWIND_CUT);
		assert_int_equal(count, limit);
	}
	unwinder_free(unwinder);
}

TEST(test_costly_rules_cut_the_walk_short)
{
	struct unwinder *unwinder = unwinder_new_for(&architecture_x86_64, 48);
	struct walk_case c = { "", &x86_64, .pc = IN(LEAF) };
	uint64_t frames[STACK_WORDS];
	size_t count;

	for (size_t i = 0; i < STACK_WORDS; i++)
		c.stack[i] = IN(LONG_WINDED);
	walk(unwinder, &c, PERF_SAMPLE_REGS_ABI_64, frames, STACK_WORDS, &count);
	assert_in_range(count, 20, 50);
	unwinder_free(unwinder);
}

TEST(test_new_table_does_not_meet_cached_rules)
{
	struct unwinder *unwinder = unwinder_new_for(&architecture_x86_64, 48);
	struct walk_case c = { "", &x86_64, .pc = IN(START) };
	struct machine rebuilt = x86_64;
	uint64_t frames[4];
	size_t count;

	assert_int_equal(walk(unwinder, &c, PERF_SAMPLE_REGS_ABI_64, frames, 4, &count),
			 UNWIND_WHOLE);
	rebuilt.functions[START] = rebuilt.functions[LEAF];
	c.machine = &rebuilt;
	assert_int_equal(walk(unwinder, &c, PERF_SAMPLE_REGS_ABI_64, frames, 4, &count),
			 UNWIND_CUT);
	unwinder_free(unwinder);
}

TEST(test_32_bit_takes_the_kernel_chain_while_it_is_code)
{
	const struct walk_case c = { "", &x86_64, IN(LEAF),
				     .kernel_chain = { IN(LEAF), IN(FRAMED), 0x1234, IN(START) } };
	struct unwinder *unwinder = unwinder_new_for(&architecture_x86_64, 48);
	uint64_t frames[4];
	size_t count;

	assert_int_equal(walk(unwinder, &c, PERF_SAMPLE_REGS_ABI_32, frames, 4, &count),
			 UNWIND_CUT);
	assert_int_equal(count, 2);
	assert_memory_equal(frames, c.kernel_chain, 2 * sizeof(*frames));
	unwinder_free(unwinder);
}

TEST(test_expressions)
{
	static const struct {
		struct program code;
		enum read_result result;
		uint64_t value;
	} cases[] = {
		/* GNU ld's PLT, after an entry has pushed its index. */
		{ PROGRAM(DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11,
			  DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus),
		  READ_OK, STACK + 16 },
		/* OpenSSL's realigned frames. */
		{ PROGRAM(DW_OP_breg7, 8, DW_OP_deref, DW_OP_plus_uconst, 8), READ_OK, 30 },
		{ PROGRAM(DW_OP_const1s, 0xf0, DW_OP_neg, DW_OP_dup, DW_OP_mul), READ_OK, 256 },
		{ PROGRAM(DW_OP_breg7, 9, DW_OP_deref), READ_NO_MEMORY, 0 },
		{ PROGRAM(DW_OP_breg7, 0x78, DW_OP_deref), READ_NO_MEMORY, 0 },
		{ PROGRAM(DW_OP_breg3, 0), READ_NO_REGISTER, 0 },
		{ PROGRAM(DW_OP_lit1, DW_OP_plus), READ_INVALID, 0 },
		{ PROGRAM(DW_OP_const4u, 1), READ_INVALID, 0 },
		{ PROGRAM(DW_OP_lit1, DW_OP_drop), READ_INVALID, 0 },
	};
	const uint64_t words[] = { 11, 22 };
	const struct stack_copy stack = { STACK, (const uint8_t *)words, sizeof(words) };
	struct registers registers = {};

	registers_set(&registers, RSP, STACK);
	registers_set(&registers, RIP, 0x103b);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t value;
		enum read_result result = dwarf_expression_evaluate(
			cursor_over(cases[i].code.bytes, cases[i].code.size), &registers, &stack,
			NULL, &value);

		if (result != cases[i].result || (result == READ_OK && value != cases[i].value))
			fail_msg("case %zu: result %d, value %" PRIu64, i, result, value);
	}
}

TEST(test_range_index_agrees_with_a_linear_search)
{
	uint64_t seed = 1;

	for (int round = 0; round < 200; round++) {
		uint32_t count = random_below(&seed, 100), step = 2 << random_below(&seed, 24);
		_cleanup_(range_index_done) struct range_index index = {};
		struct range ranges[100];

		for (uint32_t i = 0; i < count; i++) {
			uint32_t start = i * 37 % 101 * step;

			ranges[i] =
				(struct range){ start, start + 1 + random_below(&seed, step), i };
			assert_int_equal(range_index_add(&index, ranges[i]), 0);
		}
		assert_int_equal(range_index_seal(&index), 0);

		for (int probe = 0; probe < 200; probe++) {
			uint32_t address = random_below(&seed, 110 * step), i = 0;
			const struct range *found = range_index_find(&index, address);

			while (i < count && (address < ranges[i].start || address >= ranges[i].end))
				i++;
			assert_int_equal(found ? found->value : count, i);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_walks),
		cmocka_unit_test(test_frame_limit_cuts),
		cmocka_unit_test(test_costly_rules_cut_the_walk_short),
		cmocka_unit_test(test_new_table_does_not_meet_cached_rules),
		cmocka_unit_test(test_32_bit_takes_the_kernel_chain_while_it_is_code),
		cmocka_unit_test(test_expressions),
		cmocka_unit_test(test_range_index_agrees_with_a_linear_search),
	};

	/* Both architectures that have an unwinder are little-endian. */
	if (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
		cmocka_set_test_filter("test_range_index*");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
