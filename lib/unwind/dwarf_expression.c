/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/dwarf_expression.h"

#include <dwarf.h>

#include "unwind/leb128.h"

enum {
	MAX_DEPTH = 16,
	MAX_OPERATIONS = 64
};

struct machine {
	struct cursor code;
	const struct registers *registers;
	const struct stack_copy *stack;
	uint64_t values[MAX_DEPTH];
	size_t depth;
	enum read_result result; /* the first failure stays */
};

static uint64_t fail(struct machine *m, enum read_result result)
{
	if (m->result == READ_OK)
		m->result = result;
	return 0;
}

static uint64_t pop(struct machine *m)
{
	return m->depth ? m->values[--m->depth] : fail(m, READ_INVALID);
}

static uint64_t peek(struct machine *m, size_t below)
{
	return below < m->depth ? m->values[m->depth - 1 - below] : fail(m, READ_INVALID);
}

static uint64_t register_plus_offset(struct machine *m, uint64_t number)
{
	uint64_t value;

	if (!registers_get(m->registers, number, &value))
		return fail(m, READ_NO_REGISTER);
	return value + cursor_sleb128(&m->code);
}

static uint64_t dereference(struct machine *m, uint64_t address)
{
	uint64_t value;

	return stack_copy_read(m->stack, address, &value) ? value : fail(m, READ_NO_MEMORY);
}

static uint64_t combine(struct machine *m, uint8_t opcode)
{
	uint64_t b = pop(m), a = pop(m);

	switch (opcode) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	case DW_OP_gt:
		return (int64_t)a > (int64_t)b;
	case DW_OP_le:
		return (int64_t)a <= (int64_t)b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	default:
		return fail(m, READ_INVALID);
	}
}

/* Returns the value that the operation pushes. */
static uint64_t compute(struct machine *m, uint8_t opcode)
{
	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return opcode - DW_OP_lit0;
	case DW_OP_const1u:
		return cursor_u8(&m->code);
	case DW_OP_const1s:
		return (int8_t)cursor_u8(&m->code);
	case DW_OP_const2u:
		return cursor_u16(&m->code);
	case DW_OP_const2s:
		return (int16_t)cursor_u16(&m->code);
	case DW_OP_const4u:
		return cursor_u32(&m->code);
	case DW_OP_const4s:
		return (int32_t)cursor_u32(&m->code);
	case DW_OP_const8u:
	case DW_OP_const8s:
		return cursor_u64(&m->code);
	case DW_OP_constu:
	case DW_OP_consts:
		return leb128_read(&m->code, opcode == DW_OP_consts);
	case DW_OP_breg0 ... DW_OP_breg31:
		return register_plus_offset(m, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return register_plus_offset(m, cursor_uleb128(&m->code));
	case DW_OP_dup:
		return peek(m, 0);
	case DW_OP_over:
		return peek(m, 1);
	case DW_OP_deref:
		return dereference(m, pop(m));
	case DW_OP_neg:
		return -pop(m);
	case DW_OP_not:
		return ~pop(m);
	case DW_OP_plus_uconst:
		return pop(m) + cursor_uleb128(&m->code);
	default:
		return combine(m, opcode);
	}
}

static void push(struct machine *m, uint64_t value)
{
	if (m->depth == MAX_DEPTH)
		fail(m, READ_INVALID);
	else
		m->values[m->depth++] = value;
}

enum read_result dwarf_expression_evaluate(struct cursor code, const struct registers *registers,
					   const struct stack_copy *stack, const uint64_t *initial,
					   uint64_t *ret)
{
	struct machine m = { .code = code, .registers = registers, .stack = stack };

	if (initial)
		push(&m, *initial);
	for (unsigned count = 0; cursor_left(&m.code) && m.result == READ_OK; count++) {
		uint8_t opcode = cursor_u8(&m.code);

		if (opcode == DW_OP_drop)
			pop(&m);
		else if (opcode != DW_OP_nop)
			push(&m, compute(&m, opcode));
		if (m.code.overrun || count == MAX_OPERATIONS)
			fail(&m, READ_INVALID);
	}
	*ret = pop(&m);
	return m.result;
}
