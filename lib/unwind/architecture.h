/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* architecture.h: what the unwinder knows of a processor. It is data, so any host can test each. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Registers go by their DWARF numbers. Those from here up never matter to a walk. */
#define REGISTER_COUNT 33
#define REGISTER_BIT(number) (UINT64_C(1) << (number))

enum instruction_flow {
	FLOW_STOP, /* unknown, a trap, or a computed jump */
	FLOW_NEXT,
	FLOW_BRANCH, /* to the target or the next instruction */
	FLOW_JUMP,
	FLOW_CALL,
	FLOW_RETURN, /* or a tail call, which leaves the stack in the same state */
};

enum instruction_transfer {
	TRANSFER_NONE,
	TRANSFER_STORE,
	TRANSFER_LOAD,
};

/* What one instruction does to the course of the program and to its stack frame. */
struct instruction {
	uint8_t length;
	enum instruction_flow flow;
	int64_t target; /* from the start of the next instruction */

	/* In the order of their effect: */
	bool sp_lost; /* it is computed in a way that is not tracked */
	bool sp_from_fp;
	enum instruction_transfer transfer;
	bool moves_fp, moves_ra; /* whether the transfer includes these registers */
	int32_t fp_offset, ra_offset; /* where, from the stack pointer */
	int32_t sp_change;
	bool fp_from_sp; /* the frame pointer becomes the stack pointer plus fp_offset */
};

/* A sequence of machine code that is recognised as a whole. */
struct code_pattern {
	const char *bytes;
	size_t size;
};

#define CODE_PATTERN(literal)                \
	{                                    \
		literal, sizeof(literal) - 1 \
	}

struct architecture {
	uint64_t perf_register_mask;
	uint8_t perf_register_count;
	uint8_t perf_registers[REGISTER_COUNT]; /* the number of each that the mask selects */

	uint8_t pc, sp, fp;
	uint8_t ra; /* the column of the return address */
	uint8_t syscall_result;
	bool link_register; /* a call puts the return address in a register, not on the stack */
	bool signs_return_addresses;
	bool is_32_bit;

	/* Where the kernel's signal frame has the interrupted registers, from the stack pointer. */
	struct {
		uint16_t pc, sp, fp, ra;
	} signal_frame;

	struct code_pattern sigreturn; /* what a signal handler returns to */
	struct code_pattern thread_exit; /* what the first function of a musl thread returns to */
	struct code_pattern frame_setup; /* makes the frame pointer point to a new record */
	struct code_pattern landing_pad; /* may come before a function's first instruction */
	struct code_pattern entry_points[2]; /* how a program's first instruction looks */

	/* Decodes the instruction at code[offset]. It may look at those before it. */
	struct instruction (*decode)(const uint8_t *code, size_t size, size_t offset);
	/*
	 * Whether this is clone() from its system call on. NULL if the C library has rules there.
	 */
	bool (*is_clone_tail)(const uint8_t *code, size_t size);
};

extern const struct architecture architecture_x86_64, architecture_arm64;
/* Only its registers, as an x86-64 kernel samples them. */
extern const struct architecture architecture_i386;

/* Both return NULL for an architecture that has no description. */
const struct architecture *architecture_of_elf(uint16_t machine);
const struct architecture *architecture_of_host(void);
