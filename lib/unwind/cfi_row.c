/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/cfi_row.h"

#include <dwarf.h>

#include "unwind/leb128.h"

enum {
	MAX_REMEMBERED = 8
};
enum {
	PRIMARY_OPCODE = 0xc0,
	PRIMARY_OPERAND = 0x3f
};

struct machine {
	const struct cfi_program *program;
	struct cursor code;
	uint64_t location;
	struct cfi_rules *rules;
	const struct cfi_rules *initial; /* NULL while the CIE's instructions run */
	struct cfi_rules *remembered;
	size_t remembered_count;
};

static bool set_column(struct machine *m, uint64_t reg, enum column_kind kind, int64_t value)
{
	if (reg < REGISTER_COUNT)
		m->rules->columns[reg] = (struct cfi_column){ kind, (int32_t)value };
	return value == (int32_t)value;
}

static bool restore_column(struct machine *m, uint64_t reg)
{
	if (m->initial && reg < REGISTER_COUNT)
		m->rules->columns[reg] = m->initial->columns[reg];
	return m->initial;
}

static int64_t read_factored(struct machine *m, bool is_signed)
{
	return (int64_t)(leb128_read(&m->code, is_signed) * (uint64_t)m->program->data_alignment);
}

/* Steps over an expression and returns where in the section it is. */
static int32_t read_expression(struct machine *m)
{
	int32_t offset = m->code.next - m->program->section.next;

	cursor_bytes(&m->code, cursor_uleb128(&m->code));
	return offset;
}

static bool advance(struct machine *m, uint64_t delta)
{
	m->location += delta * m->program->code_alignment;
	return true;
}

static bool execute_on_column(struct machine *m, uint8_t opcode)
{
	uint64_t reg = cursor_uleb128(&m->code);

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		return set_column(m, reg, COLUMN_AT_OFFSET,
				  read_factored(m, opcode == DW_CFA_offset_extended_sf));
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		return set_column(m, reg, COLUMN_IS_OFFSET,
				  read_factored(m, opcode == DW_CFA_val_offset_sf));
	case DW_CFA_restore_extended:
		return restore_column(m, reg);
	case DW_CFA_undefined:
		return set_column(m, reg, COLUMN_UNDEFINED, 0);
	case DW_CFA_same_value:
		return set_column(m, reg, COLUMN_SAME, 0);
	case DW_CFA_register:
		return set_column(m, reg, COLUMN_IN_REGISTER, cursor_uleb128(&m->code));
	case DW_CFA_expression:
		return set_column(m, reg, COLUMN_AT_EXPRESSION, read_expression(m));
	case DW_CFA_val_expression:
		return set_column(m, reg, COLUMN_IS_EXPRESSION, read_expression(m));
	default:
		return false;
	}
}

static void set_cfa_register(struct machine *m)
{
	uint64_t reg = cursor_uleb128(&m->code);

	m->rules->cfa = (struct cfi_column){ COLUMN_IN_REGISTER, MIN(reg, REGISTER_COUNT) };
}

static bool execute_extended(struct machine *m, uint8_t opcode)
{
	switch (opcode) {
	case DW_CFA_advance_loc1:
		return advance(m, cursor_u8(&m->code));
	case DW_CFA_advance_loc2:
		return advance(m, cursor_u16(&m->code));
	case DW_CFA_advance_loc4:
		return advance(m, cursor_u32(&m->code));
	case DW_CFA_def_cfa:
		set_cfa_register(m);
		/* fall through */
	case DW_CFA_def_cfa_offset:
		m->rules->cfa_offset = (int64_t)cursor_uleb128(&m->code);
		return true;
	case DW_CFA_def_cfa_sf:
		set_cfa_register(m);
		/* fall through */
	case DW_CFA_def_cfa_offset_sf:
		m->rules->cfa_offset = read_factored(m, true);
		return true;
	case DW_CFA_def_cfa_register:
		set_cfa_register(m);
		return true;
	case DW_CFA_def_cfa_expression:
		m->rules->cfa = (struct cfi_column){ COLUMN_IS_EXPRESSION, read_expression(m) };
		return true;
	case DW_CFA_remember_state:
		if (m->remembered_count == MAX_REMEMBERED)
			return false;
		m->remembered[m->remembered_count++] = *m->rules;
		return true;
	case DW_CFA_restore_state:
		if (!m->remembered_count)
			return false;
		*m->rules = m->remembered[--m->remembered_count];
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb128(&m->code);
		return true;
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* the walk strips every return address */
		return true;
	default:
		return execute_on_column(m, opcode);
	}
}

static bool execute(struct machine *m)
{
	uint8_t opcode = cursor_u8(&m->code), operand = opcode & PRIMARY_OPERAND;

	switch (opcode & PRIMARY_OPCODE) {
	case DW_CFA_advance_loc:
		return advance(m, operand);
	case DW_CFA_offset:
		return set_column(m, operand, COLUMN_AT_OFFSET, read_factored(m, false));
	case DW_CFA_restore:
		return restore_column(m, operand);
	default:
		return execute_extended(m, opcode);
	}
}

static bool run(struct machine *m, struct cursor code, uint64_t distance)
{
	for (m->code = code; cursor_left(&m->code) && m->location <= distance;)
		if (!execute(m))
			return false;
	return !m->code.overrun;
}

bool cfi_row_build(const struct cfi_program *program, uint64_t distance, struct cfi_row *ret)
{
	struct cfi_rules initial = {}, remembered[MAX_REMEMBERED];
	struct machine m = { .program = program, .rules = &initial, .remembered = remembered };

	if (program->ra_column >= REGISTER_COUNT ||
	    !run(&m, program->initial_instructions, distance))
		return false;

	ret->rules = initial;
	ret->ra_column = program->ra_column;
	ret->signal_frame = program->signal_frame;
	ret->section = program->section;
	m.rules = &ret->rules;
	m.initial = &initial;
	return run(&m, program->instructions, distance);
}

struct cursor cfi_row_expression(const struct cfi_row *row, struct cfi_column column)
{
	struct cursor c = row->section;

	/* read_expression() has seen that all of this lies within the section. */
	cursor_bytes(&c, column.value);
	uint64_t size = cursor_uleb128(&c);
	return cursor_over(c.next, size);
}

static bool is_same_or_saved(struct cfi_column column)
{
	return column.kind == COLUMN_SAME || (column.kind == COLUMN_AT_OFFSET && column.value);
}

struct frame_rule cfi_row_condense(const struct cfi_row *row, const struct architecture *arch)
{
	const struct cfi_rules *rules = &row->rules;
	struct cfi_column ra = rules->columns[row->ra_column], fp = rules->columns[arch->fp];
	bool from_fp = rules->cfa.value == arch->fp;
	struct frame_rule rule = { .kind = from_fp ? FRAME_FROM_FP : FRAME_FROM_SP };

	if (ra.kind == COLUMN_UNDEFINED)
		return (struct frame_rule){ .kind = FRAME_OUTERMOST };

	/* glibc's lazy binder for arm64 leaves out the two words that the PLT has pushed. */
	int64_t omitted = arch->link_register && ra.value == STACK_WORD ? 2 * STACK_WORD : 0;

	if (row->signal_frame || row->ra_column != arch->ra ||
	    rules->cfa.kind != COLUMN_IN_REGISTER || (!from_fp && rules->cfa.value != arch->sp) ||
	    rules->columns[arch->sp].kind != COLUMN_SAME || !is_same_or_saved(ra) ||
	    !is_same_or_saved(fp) ||
	    !frame_rule_set_offsets(&rule, (uint64_t)rules->cfa_offset + omitted, fp.value,
				    ra.value - omitted))
		return (struct frame_rule){ .kind = FRAME_ROW };

	/* On arm64, compilers describe a frame from the stack pointer even when they link it. */
	rule.linked = rule.fp_slot && rule.ra_slot == rule.fp_slot + 1 &&
		      (from_fp ? rule.cfa_offset == -fp.value : arch->link_register);
	return rule;
}
