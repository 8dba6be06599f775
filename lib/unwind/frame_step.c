/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/frame_step.h"

#include "unwind/cfi_row.h"
#include "unwind/dwarf_expression.h"

/*
 * Compilers do not say when an epilogue has popped a register. Its slot is then below the stack
 * pointer, and the register has the caller's value again.
 */
static bool was_popped(const struct frame *frame, const struct architecture *arch, uint64_t slot)
{
	return frame->interrupted && slot < frame->registers.values[arch->sp];
}

/* Stacks grow down. Only a frame that was interrupted can be empty. */
static bool is_above(const struct frame *frame, const struct architecture *arch, uint64_t cfa)
{
	return frame->interrupted || cfa > frame->registers.values[arch->sp];
}

static bool find_cfa(const struct frame *frame, struct frame_rule rule,
		     const struct architecture *arch, uint64_t *ret)
{
	unsigned base = rule.kind == FRAME_FROM_FP ? arch->fp : arch->sp;
	int64_t offset = rule.cfa_offset;

	/* A frame record on arm64 does not give away the stack pointer, so go by the next one. */
	if (unlikely(!(frame->registers.known & REGISTER_BIT(base))) && rule.linked) {
		base = arch->fp;
		offset = -rule.fp_slot * STACK_WORD;
	}
	if (!registers_get(&frame->registers, base, ret))
		return false;
	*ret += offset;
	return true;
}

static enum step_result step_by_offsets(struct frame *frame, struct frame_rule rule,
					const struct architecture *arch,
					const struct stack_copy *stack, uint64_t *ret_slot)
{
	struct registers *registers = &frame->registers;
	uint64_t cfa, pc;

	if (unlikely(!find_cfa(frame, rule, arch, &cfa) || !is_above(frame, arch, cfa)))
		return STEP_FAILED;

	if (likely(rule.ra_slot)) {
		*ret_slot = cfa + rule.ra_slot * STACK_WORD;
		if (unlikely(!stack_copy_read(stack, *ret_slot, &pc)))
			return STEP_OFF_COPY;
	} else if (arch->link_register && frame->interrupted) {
		pc = registers->values[arch->ra];
	} else {
		return STEP_FAILED;
	}

	uint64_t fp_slot = cfa + rule.fp_slot * STACK_WORD;
	if (!rule.fp_slot || was_popped(frame, arch, fp_slot))
		registers->known &= REGISTER_BIT(arch->fp);
	else if (stack_copy_read(stack, fp_slot, &registers->values[arch->fp]))
		registers->known = REGISTER_BIT(arch->fp);
	else
		registers->known = 0;

	registers_set(registers, arch->sp, cfa);
	frame->pc = pc;
	frame->interrupted = false;
	return STEP_DONE;
}

static enum step_result step_by_record(struct frame *frame, const struct architecture *arch,
				       const struct stack_copy *stack, uint64_t *ret_slot)
{
	struct registers *registers = &frame->registers;
	uint64_t record, fp, pc;

	if (!registers_get(registers, arch->fp, &record) || !record || record % STACK_WORD)
		return STEP_FAILED;
	*ret_slot = record + STACK_WORD;
	if (!stack_copy_read(stack, record, &fp) || !stack_copy_read(stack, *ret_slot, &pc))
		return STEP_OFF_COPY;
	/* Go on arm64 keeps its record one word below the stack pointer. */
	if (record + (arch->link_register ? STACK_WORD : 0) < registers->values[arch->sp])
		return STEP_FAILED;

	/* With a link register the record lies anywhere in the frame, and this is only a floor. */
	registers->values[arch->sp] = record + 2 * STACK_WORD;
	registers->known = arch->link_register ? 0 : REGISTER_BIT(arch->sp);
	registers_set(registers, arch->fp, fp);
	frame->pc = pc;
	frame->interrupted = false;
	return STEP_DONE;
}

static enum step_result step_over_signal(struct frame *frame, const struct architecture *arch,
					 const struct stack_copy *stack)
{
	struct frame caller = { .interrupted = true };
	uint64_t base, sp, fp, ra;

	if (!registers_get(&frame->registers, arch->sp, &base))
		return STEP_FAILED;
	if (!stack_copy_read(stack, base + arch->signal_frame.pc, &caller.pc) ||
	    !stack_copy_read(stack, base + arch->signal_frame.sp, &sp) ||
	    !stack_copy_read(stack, base + arch->signal_frame.fp, &fp) ||
	    !stack_copy_read(stack, base + arch->signal_frame.ra, &ra))
		return STEP_OFF_COPY;

	registers_set(&caller.registers, arch->sp, sp);
	registers_set(&caller.registers, arch->fp, fp);
	registers_set(&caller.registers, arch->ra, ra);
	*frame = caller;
	return STEP_DONE;
}

static bool register_is_zero(const struct frame *frame, unsigned number)
{
	uint64_t value;

	return registers_get(&frame->registers, number, &value) && value == 0;
}

enum step_result frame_step_by_rule(struct frame *frame, struct frame_rule rule,
				    const struct architecture *arch, const struct stack_copy *stack,
				    uint64_t *ret_slot)
{
	switch (rule.kind) {
	case FRAME_CLONE:
		if (register_is_zero(frame, arch->syscall_result))
			return STEP_OUTERMOST;
		/* fall through */
	case FRAME_FROM_SP:
	case FRAME_FROM_FP:
		return step_by_offsets(frame, rule, arch, stack, ret_slot);
	case FRAME_STACK_SWITCH:
		if (register_is_zero(frame, arch->fp))
			return STEP_OUTERMOST;
		/* fall through */
	case FRAME_RECORD:
		return step_by_record(frame, arch, stack, ret_slot);
	case FRAME_SIGNAL:
		return step_over_signal(frame, arch, stack);
	case FRAME_PLANTED:
	case FRAME_OUTERMOST:
		return STEP_OUTERMOST;
	default:
		return STEP_FAILED;
	}
}

struct row_step {
	const struct frame *frame;
	const struct cfi_row *row;
	const struct architecture *arch;
	const struct stack_copy *stack;
	uint64_t cfa;
};

static enum read_result read_register(const struct row_step *step, uint64_t number, uint64_t *ret)
{
	return registers_get(&step->frame->registers, number, ret) ? READ_OK : READ_NO_REGISTER;
}

static enum read_result read_slot(const struct row_step *step, unsigned number, uint64_t slot,
				  uint64_t *ret)
{
	if (stack_copy_read(step->stack, slot, ret))
		return READ_OK;
	if (number != step->row->ra_column && was_popped(step->frame, step->arch, slot))
		return read_register(step, number, ret);
	return READ_NO_MEMORY;
}

static enum read_result evaluate(const struct row_step *step, struct cfi_column column,
				 const uint64_t *initial, uint64_t *ret)
{
	enum read_result result =
		dwarf_expression_evaluate(cfi_row_expression(step->row, column),
					  &step->frame->registers, step->stack, initial, ret);

	if (result == READ_OK && step->arch->is_32_bit)
		*ret &= UINT32_MAX;
	return result;
}

static enum read_result read_cfa(struct row_step *step)
{
	const struct cfi_rules *rules = &step->row->rules;

	if (rules->cfa.kind == COLUMN_IS_EXPRESSION)
		return evaluate(step, rules->cfa, NULL, &step->cfa);
	if (rules->cfa.kind != COLUMN_IN_REGISTER)
		return READ_INVALID;

	enum read_result result = read_register(step, rules->cfa.value, &step->cfa);
	step->cfa += rules->cfa_offset;
	return result;
}

static enum read_result read_column(const struct row_step *step, unsigned number, uint64_t *ret)
{
	struct cfi_column column = step->row->rules.columns[number];
	enum read_result result;
	uint64_t slot;

	switch (column.kind) {
	case COLUMN_SAME:
		return read_register(step, number, ret);
	case COLUMN_AT_OFFSET:
		return read_slot(step, number, step->cfa + column.value, ret);
	case COLUMN_IS_OFFSET:
		*ret = step->cfa + column.value;
		return READ_OK;
	case COLUMN_IN_REGISTER:
		return read_register(step, column.value, ret);
	case COLUMN_AT_EXPRESSION:
		result = evaluate(step, column, &step->cfa, &slot);
		return result == READ_OK ? read_slot(step, number, slot, ret) : result;
	case COLUMN_IS_EXPRESSION:
		return evaluate(step, column, &step->cfa, ret);
	default:
		return READ_INVALID;
	}
}

static enum step_result step_failure(enum read_result result)
{
	if (result == READ_NO_REGISTER)
		return STEP_NEEDS_REGISTER;
	return result == READ_NO_MEMORY ? STEP_OFF_COPY : STEP_FAILED;
}

enum step_result frame_step_by_row(struct frame *frame, const struct cfi_row *row,
				   const struct architecture *arch, const struct stack_copy *stack)
{
	struct row_step step = { frame, row, arch, stack, 0 };
	struct frame caller = { .interrupted = row->signal_frame };
	uint64_t value;

	/* The rules of a PLT depend on the place within an entry. */
	registers_set(&frame->registers, arch->pc, frame->pc);
	if (row->rules.columns[row->ra_column].kind == COLUMN_SAME &&
	    !(arch->link_register && frame->interrupted))
		return STEP_FAILED;

	enum read_result result = read_cfa(&step);
	if (result == READ_OK)
		result = read_column(&step, row->ra_column, &caller.pc);
	if (result != READ_OK)
		return step_failure(result);
	if (!row->signal_frame && !is_above(frame, arch, step.cfa))
		return STEP_FAILED;

	for (unsigned number = 0; number < arch->perf_register_count; number++)
		if (read_column(&step, number, &value) == READ_OK)
			registers_set(&caller.registers, number, value);
	if (row->rules.columns[arch->sp].kind == COLUMN_SAME)
		registers_set(&caller.registers, arch->sp, step.cfa);

	*frame = caller;
	return STEP_DONE;
}
