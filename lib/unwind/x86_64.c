/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* x86_64.c: its registers, and enough of its encoding to follow the stack pointer through code. */
#include "base/cursor.h"
#include "unwind/architecture.h"
#include "unwind/frame_rule.h"

/* DWARF's numbers. */
enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	RIP
};
/* The instruction set's. */
enum {
	ENCODED_RSP = 4,
	ENCODED_RBP = 5,
	ENCODED_NONE = -1
};

enum {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8
};
enum {
	MAX_INSTRUCTION_BYTES = 15
};

/*
 * What follows each opcode.
 *   .  nothing     m  ModRM            x  nothing that a walk can follow     p  it is a prefix
 *   b  1 byte      B  ModRM, 1 byte    z  2 or 4 bytes     Z  ModRM, 2 or 4 bytes
 *   d  4 bytes     q  8 bytes          v  2, 4 or 8 bytes
 */
static const char one_byte_operands[] = "mmmmbzxxmmmmbzxx"
					"mmmmbzxxmmmmbzxx"
					"mmmmbzpxmmmmbzpx"
					"mmmmbzpxmmmmbzpx"
					"pppppppppppppppp"
					"................"
					"xxxmppppzZbB...."
					"bbbbbbbbbbbbbbbb"
					"BZxBmmmmmmmmmmmx"
					"..........x....."
					"qqqq....bz......"
					"bbbbbbbbvvvvvvvv"
					"BBx.xxBZx.xxxxxx"
					"mmmmxxx.mmmmmmmm"
					"bbbbbbbbddxb...."
					"pxppx.mm......mm";

static const char two_byte_operands[] = "mmmmx.xxxxxxxmxx"
					"mmmmmmmmmmmmmmmm"
					"xxxxxxxxmmmmmmmm"
					"x.x.xxxxxxxxxxxx"
					"mmmmmmmmmmmmmmmm"
					"mmmmmmmmmmmmmmmm"
					"mmmmmmmmmmmmmmmm"
					"BBBBmmm.mmmmmmmm"
					"dddddddddddddddd"
					"mmmmmmmmmmmmmmmm"
					"xx.mBmxxxxxmBmmm"
					"mmmmmmmmmxBmmmmm"
					"mmBmBBBm........"
					"mmmmmmmmmmmmmmmm"
					"mmmmmmmmmmmmmmmm"
					"mmmmmmmmmmmmmmmx";

struct encoding {
	uint8_t map; /* 0 for one-byte opcodes, 1 after 0F, 2 after 0F 38, 3 after 0F 3A */
	uint8_t opcode;
	uint8_t rex;
	bool short_operand;

	int reg; /* ModRM's register, or its extension of the opcode */
	int rm; /* the other operand, if that is a register */
	int base; /* its register, if it is memory at a register plus displacement */
	bool rip_relative;
	int64_t displacement, immediate;
};

static int64_t read_signed(struct cursor *c, size_t size)
{
	switch (size) {
	case 1:
		return (int8_t)cursor_u8(c);
	case 2:
		return (int16_t)cursor_u16(c);
	case 4:
		return (int32_t)cursor_u32(c);
	default:
		return (int64_t)cursor_u64(c);
	}
}

/* Steps over the escape bytes that start with first, VEX and EVEX included. */
static uint8_t read_map(struct cursor *c, uint8_t first)
{
	uint8_t map;

	switch (first) {
	case 0x0f:
		if (!cursor_left(c) || (*c->next != 0x38 && *c->next != 0x3a))
			return 1;
		return cursor_u8(c) == 0x38 ? 2 : 3;
	case 0xc5:
		cursor_u8(c);
		return 1;
	case 0xc4:
	case 0x62:
		map = cursor_u8(c) & 7;
		cursor_bytes(c, first == 0xc4 ? 1 : 2);
		return map ? map : UINT8_MAX;
	default:
		return 0;
	}
}

/* Returns the opcode's letter in the tables above. */
static char read_opcode(struct cursor *c, struct encoding *e)
{
	uint8_t byte = cursor_u8(c);

	for (; one_byte_operands[byte] == 'p'; byte = cursor_u8(c)) {
		e->short_operand |= byte == 0x66;
		e->rex = byte >> 4 == 4 ? byte : 0;
	}
	e->map = read_map(c, byte);
	e->opcode = e->map ? cursor_u8(c) : byte;

	switch (e->map) {
	case 0:
		return one_byte_operands[e->opcode];
	case 1:
		return two_byte_operands[e->opcode];
	case 2:
		return 'm';
	case 3:
		return 'B';
	default:
		return 'x';
	}
}

static void read_modrm(struct cursor *c, struct encoding *e)
{
	uint8_t modrm = cursor_u8(c), mode = modrm >> 6, rm = modrm & 7;
	bool indexed = false;

	e->reg = (modrm >> 3 & 7) | (e->rex & REX_R ? 8 : 0);
	if (mode == 3) {
		e->rm = rm | (e->rex & REX_B ? 8 : 0);
		return;
	}

	e->rip_relative = mode == 0 && rm == ENCODED_RBP;
	if (rm == ENCODED_RSP) {
		uint8_t sib = cursor_u8(c);

		indexed = (sib >> 3 & 7) != ENCODED_RSP || e->rex & REX_X;
		rm = sib & 7;
	}

	bool baseless = mode == 0 && rm == ENCODED_RBP;
	if (mode || baseless)
		e->displacement = read_signed(c, mode == 1 ? 1 : 4);
	if (!baseless && !indexed)
		e->base = rm | (e->rex & REX_B ? 8 : 0);
}

static bool read_encoding(struct cursor *c, struct encoding *e)
{
	char operands = read_opcode(c, e);
	size_t usual_size = e->short_operand && !(e->rex & REX_W) ? 2 : 4;

	if (operands == 'm' || operands == 'B' || operands == 'Z')
		read_modrm(c, e);
	/* Of this group, only TEST has an immediate. */
	if (e->map == 0 && (e->opcode & 0xfe) == 0xf6 && (e->reg & 7) < 2)
		operands = e->opcode == 0xf6 ? 'b' : 'z';

	if (operands == 'b' || operands == 'B')
		e->immediate = read_signed(c, 1);
	else if (operands == 'd')
		e->immediate = read_signed(c, 4);
	else if (operands == 'q' || (operands == 'v' && e->rex & REX_W))
		e->immediate = read_signed(c, 8);
	else if (operands == 'z' || operands == 'Z' || operands == 'v')
		e->immediate = read_signed(c, usual_size);
	return operands != 'x' && !c->overrun;
}

static void push(struct instruction *i, bool fp)
{
	i->transfer = TRANSFER_STORE;
	i->moves_fp = fp;
	i->fp_offset = i->sp_change = -STACK_WORD;
}

static void pop(struct instruction *i, bool fp)
{
	i->transfer = TRANSFER_LOAD;
	i->moves_fp = fp;
	i->sp_change = STACK_WORD;
}

/* MOV between registers, and LEA: destination = source + displacement. */
static void describe_move(struct instruction *i, int destination, int source, int64_t displacement)
{
	if (destination == ENCODED_RBP && source == ENCODED_RSP) {
		i->fp_from_sp = true;
		i->fp_offset = displacement;
	} else if (destination == ENCODED_RSP) {
		i->sp_from_fp = source == ENCODED_RBP;
		i->sp_change = displacement;
		i->sp_lost = source != ENCODED_RBP && source != ENCODED_RSP;
	}
}

static void describe_arithmetic_on_sp(struct instruction *i, const struct encoding *e)
{
	enum {
		ADD = 0,
		SUB = 5,
		CMP = 7
	};

	if (e->reg == ADD || e->reg == SUB)
		i->sp_change = e->reg == ADD ? e->immediate : -e->immediate;
	else
		i->sp_lost = e->reg != CMP;
}

static void describe_indirect(struct instruction *i, const struct encoding *e, bool after_got_push)
{
	enum {
		CALL = 2,
		JMP = 4,
		PUSH = 6
	};

	if ((e->reg & 7) == CALL) {
		i->flow = FLOW_CALL;
	} else if ((e->reg & 7) == PUSH) {
		push(i, false);
	} else if ((e->reg & 7) == JMP) {
		/* Through the GOT it is a tail call. The lazy binder takes two words with it. */
		i->flow = e->rip_relative ? FLOW_RETURN : FLOW_STOP;
		i->sp_change = after_got_push ? 2 * STACK_WORD : 0;
	}
}

static void describe(struct instruction *i, const struct encoding *e, bool after_got_push)
{
	bool names_rbp = (e->opcode & 7) == ENCODED_RBP && !(e->rex & REX_B);

	switch (e->opcode) {
	case 0x01: /* ADD, AND, SUB and XCHG, to the second operand */
	case 0x21:
	case 0x29:
	case 0x87:
		i->sp_lost = e->rm == ENCODED_RSP;
		break;
	case 0x03: /* to the first */
	case 0x23:
	case 0x2b:
		i->sp_lost = e->reg == ENCODED_RSP;
		break;
	case 0x50 ... 0x57:
		push(i, names_rbp);
		break;
	case 0x58 ... 0x5f:
		pop(i, names_rbp);
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		push(i, false);
		break;
	case 0x9d:
		pop(i, false);
		break;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		i->flow = FLOW_BRANCH;
		break;
	case 0x81:
	case 0x83:
		if (e->rm == ENCODED_RSP)
			describe_arithmetic_on_sp(i, e);
		break;
	case 0x89:
		describe_move(i, e->rm, e->reg, 0);
		break;
	case 0x8b:
		describe_move(i, e->reg, e->rm, 0);
		break;
	case 0x8d:
		describe_move(i, e->reg, e->base, e->displacement);
		break;
	case 0xc3:
		i->flow = FLOW_RETURN;
		break;
	case 0xc9: /* LEAVE */
		i->sp_from_fp = true;
		pop(i, true);
		break;
	case 0xe8:
		i->flow = FLOW_CALL;
		break;
	case 0xe9:
	case 0xeb:
		i->flow = FLOW_JUMP;
		break;
	case 0xff:
		describe_indirect(i, e, after_got_push);
		break;
	}
}

static struct instruction decode(const uint8_t *code, size_t size, size_t offset)
{
	struct cursor c = cursor_over(code + offset, MIN(size - offset, MAX_INSTRUCTION_BYTES));
	struct encoding e = { .reg = ENCODED_NONE, .rm = ENCODED_NONE, .base = ENCODED_NONE };

	if (!read_encoding(&c, &e))
		return (struct instruction){ .flow = FLOW_STOP };

	struct instruction i = {
		.length = c.next - (code + offset),
		.flow = FLOW_NEXT,
		.target = e.immediate,
	};
	if (e.map == 0)
		describe(&i, &e, offset >= 6 && memcmp(code + offset - 6, "\xff\x35", 2) == 0);
	else if (e.map == 1 && e.opcode >> 4 == 8)
		i.flow = FLOW_BRANCH;
	return i;
}

/* glibc ends its rules before "syscall; test %rax,%rax; jl error; jz child; ret". */
static bool is_clone_tail(const uint8_t *code, size_t size)
{
	return size >= 10 && memcmp(code, "\x0f\x05\x48\x85\xc0\x7c", 6) == 0 &&
	       memcmp(code + 7, "\x74\x01\xc3", 3) == 0;
}

const struct architecture architecture_x86_64 = {
	.perf_register_mask = 0xff01ff, /* all but the flags and the segments */
	.perf_register_count = 17,
	.perf_registers = { RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP, R8, R9, R10, R11, R12, R13,
			    R14, R15 },
	.pc = RIP,
	.sp = RSP,
	.fp = RBP,
	.ra = RIP,
	.syscall_result = RAX,
	.signal_frame = { .fp = 120, .sp = 160, .pc = 168, .ra = 168 },
	.sigreturn = CODE_PATTERN("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"), /* mov $15,%rax; syscall */
	/* mov %eax,%edi; xor %eax,%eax; mov $60,%al; syscall */
	.thread_exit = CODE_PATTERN("\x89\xc7\x31\xc0\xb0\x3c\x0f\x05"),
	.frame_setup = CODE_PATTERN("\x48\x89\xe5"), /* mov %rsp,%rbp */
	.landing_pad = CODE_PATTERN("\xf3\x0f\x1e\xfa"), /* endbr64 */
	.entry_points = {
		CODE_PATTERN("\x48\x89\xe7"), /* mov %rsp,%rdi */
		CODE_PATTERN("\x48\x31\xed"), /* xor %rbp,%rbp */
	},
	.decode = decode,
	.is_clone_tail = is_clone_tail,
};

const struct architecture architecture_i386 = {
	.perf_register_count = 9,
	.perf_registers = { 0, 3, 1, 2, 6, 7, 5, 4, 8 }, /* ax, bx, cx, dx, si, di, bp, sp, ip */
	.pc = 8,
	.sp = 4,
	.fp = 5,
	.ra = 8,
	.is_32_bit = true,
};
