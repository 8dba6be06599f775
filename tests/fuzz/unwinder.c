/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Any bytes as a binary, whose last bytes are also the registers and the stack to walk. */
#include "unwind/unwinder.h"

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "fuzz.h"
#include "symbols/elf_file.h"
#include "unwind/architecture.h"
#include "unwind/unwind_table.h"

#define FILE_ADDRESS 0x10000000
#define JIT_ADDRESS 0x60000000
#define STACK_ADDRESS 0x7f000000
#define STACK_WORDS 96
#define MAX_WALKS 96
#define MAX_FRAMES 24

struct process {
	struct unwind_region file;
	const Elf64_Phdr *code;
	uint64_t abi;
};

static enum unwind_lookup find(void *context, uint64_t address, struct unwind_region *ret)
{
	const struct process *process = context;

	*ret = process->file;
	if (address >= JIT_ADDRESS)
		*ret = (struct unwind_region){ JIT_ADDRESS, JIT_ADDRESS + MIB,
					       .is_python_trampoline = address % 2 };
	return address - ret->start < ret->end - ret->start ? UNWIND_REGION_FOUND :
							      UNWIND_REGION_NONE;
}

static uint64_t code_address(const struct process *process, uint64_t offset)
{
	return FILE_ADDRESS + process->code->p_offset + offset % process->code->p_filesz;
}

/* Two bytes make a word, so that most words point to somewhere. */
static uint64_t next_word(const struct process *process, struct cursor *c)
{
	uint16_t bits = cursor_u16(c);
	uint64_t rest = bits / 4;
	const uint64_t words[] = { rest, code_address(process, rest),
				   STACK_ADDRESS + rest % STACK_WORDS * 8,
				   rest % 2 ? JIT_ADDRESS + rest / 2 : -rest };

	return words[bits % 4] |
	       (process->abi == PERF_SAMPLE_REGS_ABI_32 ? words[rest % 4] << 32 : 0);
}

static void walk_from_everywhere(const struct architecture *arch, struct process *process,
				 struct cursor state)
{
	struct unwinder *unwinder = unwinder_new_for(arch, 48);
	uint64_t registers[REGISTER_COUNT], stack[STACK_WORDS], chain[4], frames[MAX_FRAMES];
	uint64_t size = MIN(process->code->p_filesz, MIB), *pc = NULL;
	const struct unwind_input input = {
		.abi = process->abi,
		.registers = registers,
		.stack = (uint8_t *)stack,
		.stack_size = sizeof(stack),
		.kernel_chain = chain,
		.kernel_chain_length = ARRAY_SIZE(chain),
		.gap = &(struct unwind_gap){},
	};

	for (size_t i = 0; i < arch->perf_register_count; i++) {
		uint64_t word = next_word(process, &state);

		registers[i] = arch->perf_registers[i] == arch->sp ? STACK_ADDRESS : word;
		pc = arch->perf_registers[i] == arch->pc ? &registers[i] : pc;
	}
	for (size_t i = 0; i < ARRAY_SIZE(chain); i++)
		chain[i] = next_word(process, &state);
	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = next_word(process, &state);

	assert(unwinder && pc);
	for (uint64_t offset = 0; offset < size; offset += 1 + size / MAX_WALKS) {
		size_t count;

		*pc = chain[0] = code_address(process, offset);
		unwinder_walk(unwinder, &input, &(struct unwind_space){ find, process }, frames,
			      MAX_FRAMES, &count);
		assert(count > 0 && count <= MAX_FRAMES && frames[0] == *pc);
	}
	unwinder_free(unwinder);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	_cleanup_close_ int fd = fuzz_memory_file(bytes, size);
	_cleanup_(elf_file_done) struct elf_file elf = {};
	struct process process = { .file = { .start = FILE_ADDRESS, .end = FILE_ADDRESS + GIB } };
	size_t state_size = MIN(size, 2 * (REGISTER_COUNT + STACK_WORDS));
	struct error err;

	if (!succeeds(unwind_table_new(fd, &process.file.table, &err)))
		return 0;
	assert(elf_file_init(fd, &elf, NULL) == 0);
	process.abi = elf.is_64 ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32;
	elf_file_foreach_segment(segment, &elf)
		if (elf_segment_is_code(segment) && segment->p_filesz > 0)
			process.code = segment;
	if (process.code)
		walk_from_everywhere(architecture_of_elf(elf.machine) ?: &architecture_x86_64,
				     &process, cursor_over(bytes + size - state_size, state_size));
	unwind_table_free(process.file.table);
	return 0;
}
