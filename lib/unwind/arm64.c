/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* arm64.c: its registers, and enough of its encoding to follow the stack pointer through code. */
#include "base/cursor.h"
#include "unwind/architecture.h"
#include "unwind/frame_rule.h"

/* DWARF, perf and the instruction set agree on these. */
enum {
	X0 = 0,
	IP0 = 16,
	IP1 = 17,
	FP = 29,
	LR = 30,
	SP = 31,
	PC = 32
};
enum {
	INSTRUCTION_BYTES = 4
};

static uint32_t field(uint32_t word, unsigned low, unsigned width)
{
	return word >> low & ((1U << width) - 1);
}

static int32_t signed_field(uint32_t word, unsigned low, unsigned width)
{
	int32_t sign = 1 << (width - 1);

	return ((int32_t)field(word, low, width) ^ sign) - sign;
}

static void branch(struct instruction *i, enum instruction_flow flow, int32_t instructions)
{
	i->flow = flow;
	i->target = ((int64_t)instructions - 1) * INSTRUCTION_BYTES;
}

static void transfer(struct instruction *i, uint32_t reg, int32_t offset)
{
	if (reg == FP) {
		i->moves_fp = true;
		i->fp_offset = offset;
	} else if (reg == LR) {
		i->moves_ra = true;
		i->ra_offset = offset;
	}
}

/* LDP and STP, based on the stack pointer. */
static void describe_pair(struct instruction *i, uint32_t word)
{
	enum {
		AFTER = 1,
		BEFORE = 3
	};
	uint32_t indexing = field(word, 23, 2), size = field(word, 30, 2);
	bool vector = field(word, 26, 1);
	int32_t offset = signed_field(word, 15, 7) * (4 << (vector ? size : size / 2));

	i->transfer = field(word, 22, 1) ? TRANSFER_LOAD : TRANSFER_STORE;
	if (indexing == AFTER || indexing == BEFORE)
		i->sp_change = offset;
	if (indexing == AFTER)
		offset = 0;
	if (!vector) {
		transfer(i, field(word, 0, 5), offset);
		transfer(i, field(word, 10, 5), offset + STACK_WORD);
	}
}

/* LDR and STR, based on the stack pointer. */
static void describe_single(struct instruction *i, uint32_t word)
{
	int32_t offset = field(word, 10, 12) * STACK_WORD;

	i->transfer = field(word, 22, 1) ? TRANSFER_LOAD : TRANSFER_STORE;
	if (!field(word, 24, 1)) {
		i->sp_change = signed_field(word, 12, 9);
		offset = field(word, 11, 1) ? i->sp_change : 0;
	}
	if (!field(word, 26, 1))
		transfer(i, field(word, 0, 5), offset);
}

/* ADD and SUB of an immediate, which is also how MOV reaches the stack pointer. */
static void describe_addition(struct instruction *i, uint32_t word)
{
	uint32_t destination = field(word, 0, 5), source = field(word, 5, 5);
	int32_t amount = field(word, 10, 12) << (field(word, 22, 1) * 12);

	if (field(word, 30, 1))
		amount = -amount;
	if (destination == FP && source == SP) {
		i->fp_from_sp = true;
		i->fp_offset = amount;
	} else if (destination == SP) {
		i->sp_from_fp = source == FP;
		i->sp_change = amount;
		i->sp_lost = source != FP && source != SP;
	}
}

static enum instruction_flow flow_of_indirect(uint32_t word)
{
	enum {
		BR,
		BLR,
		RET
	};
	uint32_t operation = field(word, 21, 3), reg = field(word, 5, 5);

	if (operation == BLR)
		return FLOW_CALL;
	/* The ABI keeps two registers for the tail calls of PLTs and veneers. */
	if (operation == RET || (operation == BR && (reg == IP0 || reg == IP1)))
		return FLOW_RETURN;
	return FLOW_STOP;
}

static bool is_trap(uint32_t word)
{
	return word >> 16 == 0 || (word & 0xffe00000) == 0xd4200000; /* UDF, BRK */
}

/* ADD and SUB of a register, and AND. */
static bool computes_sp(uint32_t word)
{
	return (word & 0xbfe0001f) == 0x8b20001f || (word & 0xff80001f) == 0x9200001f;
}

/* The lazy binder takes away what "stp x16, x30, [sp, #-16]!" pushed four instructions ago. */
static bool ends_first_plt_entry(const uint8_t *code, size_t offset)
{
	size_t back = 4 * INSTRUCTION_BYTES;

	return offset >= back && memcmp(code + offset - back, "\xf0\x7b\xbf\xa9", 4) == 0;
}

static struct instruction decode(const uint8_t *code, size_t size, size_t offset)
{
	struct cursor c = cursor_over(code + offset, size - offset);
	struct instruction i = { .length = INSTRUCTION_BYTES, .flow = FLOW_NEXT };
	uint32_t word = cursor_u32(&c);

	if (is_trap(word))
		i.flow = FLOW_STOP;
	else if (computes_sp(word))
		i.sp_lost = true;
	else if ((word & 0x7c000000) == 0x14000000) /* B, BL */
		branch(&i, word >> 31 ? FLOW_CALL : FLOW_JUMP, signed_field(word, 0, 26));
	else if (word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000) /* B.cond, CBZ */
		branch(&i, FLOW_BRANCH, signed_field(word, 5, 19));
	else if ((word & 0x7e000000) == 0x36000000) /* TBZ */
		branch(&i, FLOW_BRANCH, signed_field(word, 5, 14));
	else if ((word & 0xfe000000) == 0xd6000000)
		i.flow = flow_of_indirect(word);
	else if ((word & 0x3a0003e0) == 0x280003e0)
		describe_pair(&i, word);
	else if ((word & 0x3b2007e0) == 0x380007e0 || (word & 0xff8003e0) == 0xf90003e0)
		describe_single(&i, word);
	else if ((word & 0xbf800000) == 0x91000000)
		describe_addition(&i, word);

	if (i.flow == FLOW_RETURN && ends_first_plt_entry(code, offset))
		i.sp_change = 2 * STACK_WORD;
	return i;
}

const struct architecture architecture_arm64 = {
	.perf_register_mask = REGISTER_BIT(PC + 1) - 1,
	.perf_register_count = PC + 1,
	.perf_registers = { 0,	1,  2,	3,  4,	5,  6,	7,  8,	9,  10, 11, 12, 13, 14, 15, 16,
			    17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, FP, LR, SP, PC },
	.pc = PC,
	.sp = SP,
	.fp = FP,
	.ra = LR,
	.syscall_result = X0,
	.link_register = true,
	.signs_return_addresses = true,
	.signal_frame = { .fp = 544, .ra = 552, .sp = 560, .pc = 568 },
	.sigreturn = CODE_PATTERN("\x68\x11\x80\xd2\x01\x00\x00\xd4"), /* mov x8, #139; svc #0 */
	.thread_exit = CODE_PATTERN("\xa8\x0b\x80\xd2\x01\x00\x00\xd4"), /* mov x8, #93; svc #0 */
	.frame_setup = CODE_PATTERN("\xfd\x03\x00\x91"), /* mov x29, sp */
	.landing_pad = CODE_PATTERN("\x5f\x24\x03\xd5"), /* bti c */
	.entry_points = {
		CODE_PATTERN("\xe0\x03\x00\x91"), /* mov x0, sp */
		CODE_PATTERN("\x1d\x00\x80\xd2"), /* mov x29, #0 */
	},
	.decode = decode,
};
