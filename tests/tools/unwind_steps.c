/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * unwind_steps.c: unwinds a program at every instruction that its first thread runs, and compares
 * each stack with the calls that it has seen the program make. That needs no second unwinder.
 *
 * usage: unwind_steps [--remote SOCKET] PROGRAM [ARGUMENT...]
 *
 * Prints a line for each stack that is "cut" or "wrong", then "whole" and their number.
 */
#include <err.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"
#include "process_space.h"
#include "stepper.h"

enum {
	MAX_FRAMES = 256,
	MAX_INSTRUCTION_BYTES = 15,
	ADDRESS_BITS = 48
};

struct call {
	uint64_t return_address;
	uint64_t sp; /* as it will be on returning */
	bool interrupted; /* by a signal */
};

static struct stepper stepper;
static struct process_space space;
static struct call calls[MAX_FRAMES];
static size_t depth;

static uint64_t peek(uint64_t address)
{
	uint64_t word = 0;

	file_pread_all(space.memory_fd, &word, sizeof(word), address);
	return word;
}

/* Where the function that has just been entered will return to. */
static struct call current_call(void)
{
	const struct architecture *arch = stepper.arch;
	uint64_t sp = stepper.registers[arch->sp];

	if (arch->link_register)
		return (struct call){ stepper.registers[arch->ra] % (UINT64_C(1) << ADDRESS_BITS),
				      sp, false };
	return (struct call){ peek(sp), sp + sizeof(uint64_t), false };
}

static void push_call(struct call call)
{
	if (depth == MAX_FRAMES - 1)
		errx(EXIT_FAILURE, "the calls go too deep");
	calls[depth++] = call;
}

static bool was_call(uint64_t old_pc, uint64_t old_sp)
{
	const struct architecture *arch = stepper.arch;
	uint64_t pc = stepper.registers[arch->pc];

	if (arch->link_register) {
		uint32_t word = peek(old_pc);

		return pc != old_pc && (word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000);
	}
	if (stepper.registers[arch->sp] != old_sp - sizeof(uint64_t))
		return false;

	uint64_t length = current_call().return_address - old_pc;
	return length > 1 && length <= MAX_INSTRUCTION_BYTES && pc != old_pc + length;
}

/* Keeps the list of calls in step with the program. */
static bool step(void)
{
	const uint64_t *pc = &stepper.registers[stepper.arch->pc];
	const uint64_t *sp = &stepper.registers[stepper.arch->sp];
	struct call before = { *pc, *sp, true };
	bool delivered;

	if (!stepper_step(&stepper, &delivered))
		return false;

	/* QEMU runs one more instruction after sigreturn, so only the stack pointer shows that. */
	bool returned = depth && calls[depth - 1].sp == *sp &&
			(calls[depth - 1].return_address == *pc || calls[depth - 1].interrupted);

	/*
	 * It also runs a handler's first instruction, which must therefore leave the stack alone.
	 */
	if (delivered) {
		push_call(before);
		push_call(current_call());
	} else if (was_call(before.return_address, before.sp)) {
		push_call(current_call());
	} else if (returned) {
		depth--;
	}
	return true;
}

static enum unwind_result unwind(struct unwinder *unwinder, uint64_t *frames, size_t *ret_count)
{
	static uint8_t stack[60 * KIB];
	const struct architecture *arch = stepper.arch;
	uint64_t registers[REGISTER_COUNT], sp = stepper.registers[arch->sp];
	uint64_t used = (depth ? calls[0].sp - sp : 0) + KIB;
	ssize_t size = pread(space.memory_fd, stack, MIN(used, sizeof(stack)), sp);

	for (unsigned i = 0; i < arch->perf_register_count; i++)
		registers[i] = stepper.registers[arch->perf_registers[i]];

	struct unwind_input input = {
		.abi = PERF_SAMPLE_REGS_ABI_64,
		.registers = registers,
		.stack = stack,
		.stack_size = MAX(size, 0),
	};
	return unwinder_walk(unwinder, &input, &(struct unwind_space){ process_space_find, &space },
			     frames, MAX_FRAMES, ret_count);
}

static bool is_right(const uint64_t *frames, size_t count, bool whole)
{
	if (count > depth + 1 || (whole && count != depth + 1))
		return false;
	for (size_t i = 1; i < count; i++)
		if (frames[i] != calls[depth - i].return_address)
			return false;
	return count && frames[0] == stepper.registers[stepper.arch->pc];
}

static void print_stack(const char *verdict, const uint64_t *frames, size_t count)
{
	printf("%s %zu/%zu", verdict, count, depth + 1);
	for (size_t i = 0; i < count; i++) {
		putchar(' ');
		process_space_print(&space, frames[i]);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	if (argc > 3 && strcmp(argv[1], "--remote") == 0)
		stepper_start_emulated(&stepper, argv + 3, argv[2]);
	else if (argc > 1)
		stepper_start_native(&stepper, argv + 1);
	else
		errx(2, "usage: unwind_steps [--remote SOCKET] PROGRAM [ARGUMENT...]");
	process_space_init(&space, stepper.pid);

	struct unwinder *unwinder = unwinder_new_for(stepper.arch, ADDRESS_BITS);
	uint64_t whole_count = 0;
	do {
		uint64_t frames[MAX_FRAMES];
		size_t count;
		bool whole = unwind(unwinder, frames, &count) == UNWIND_WHOLE;

		if (!is_right(frames, count, whole))
			print_stack("wrong", frames, count);
		else if (!whole)
			print_stack("cut", frames, count);
		else
			whole_count++;
	} while (step());

	printf("whole %" PRIu64 "\n", whole_count);
	unwinder_free(unwinder);
	return EXIT_SUCCESS;
}
