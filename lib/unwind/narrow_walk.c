/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/narrow_walk.h"

#include "base/macros.h"
#include "unwind/cfi_row.h"
#include "unwind/frame_step.h"
#include "unwind/table_search.h"

enum place {
	PLACE_NO_CODE,
	PLACE_PENDING,
	PLACE_NO_RULES,
	PLACE_OUTERMOST,
	PLACE_CALLED, /* the row leads to its caller */
};

static enum place examine(const struct unwind_space *space, uint64_t address, size_t *effort,
			  struct cfi_row *ret)
{
	struct unwind_region region;
	enum unwind_lookup lookup = space->find(space->context, address, &region);

	if (lookup == UNWIND_REGION_NONE)
		return PLACE_NO_CODE;
	if (lookup == UNWIND_REGION_PENDING)
		return PLACE_PENDING;
	if (lookup != UNWIND_REGION_FOUND || !region.table)
		return PLACE_NO_RULES;

	uint64_t offset = address - region.start + region.file_offset;
	if (*effort > MAX_WALK_EFFORT || !unwind_table_find_row(region.table, offset, effort, ret))
		return PLACE_NO_RULES;
	return ret->rules.columns[ret->ra_column].kind == COLUMN_UNDEFINED ||
			       unwind_table_is_entry_function(region.table, offset) ?
		       PLACE_OUTERMOST :
		       PLACE_CALLED;
}

/* Words are read from the stack eight bytes at a time. */
static void narrow(struct frame *frame)
{
	frame->pc &= UINT32_MAX;
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		frame->registers.values[i] &= UINT32_MAX;
}

/* Returns the place at which it stopped. */
static enum place walk_by_rows(const struct unwind_input *input, const struct unwind_space *space,
			       uint64_t *frames, size_t max_frames, size_t *count)
{
	const struct architecture *arch = &architecture_i386;
	struct frame frame = { .interrupted = true };
	struct cfi_row row;
	size_t effort = 0;

	registers_load(arch, input->registers, &frame.registers);
	frame.pc = frame.registers.values[arch->pc];

	const struct stack_copy stack = { frame.registers.values[arch->sp], input->stack,
					  input->stack_size };
	while (*count < max_frames) {
		narrow(&frame);

		enum place place = examine(space, frame.pc - !frame.interrupted, &effort, &row);
		if (place != PLACE_NO_CODE || *count == 0)
			frames[(*count)++] = frame.pc;
		if (place != PLACE_CALLED)
			return place;
		if (frame_step_by_row(&frame, &row, arch, &stack) != STEP_DONE)
			break;
	}
	return PLACE_CALLED;
}

/* Without frame pointers the kernel's walk strays into data. */
static size_t count_in_code(const uint64_t *chain, size_t length, const struct unwind_space *space)
{
	struct unwind_region region;
	size_t count = MIN(length, 1);

	while (count < length &&
	       space->find(space->context, chain[count] - 1, &region) != UNWIND_REGION_NONE)
		count++;
	return count;
}

enum unwind_result narrow_walk(const struct architecture *host, const struct unwind_input *input,
			       const struct unwind_space *space, uint64_t *frames,
			       size_t max_frames, size_t *ret_count)
{
	enum place last = PLACE_NO_RULES;
	size_t count = 0, linked = 0, effort = 0;
	struct cfi_row row;

	if (host == &architecture_x86_64)
		last = walk_by_rows(input, space, frames, max_frames, &count);
	if (last != PLACE_OUTERMOST)
		linked = count_in_code(input->kernel_chain,
				       MIN(input->kernel_chain_length, max_frames), space);
	/* It skips the caller of each function that keeps no frame pointer. */
	if (linked > count && last != PLACE_PENDING &&
	    memcmp(frames, input->kernel_chain, count * sizeof(*frames)) == 0) {
		count = linked;
		memcpy(frames, input->kernel_chain, count * sizeof(*frames));
		last = examine(space, frames[count - 1] - (count > 1), &effort, &row);
	}

	*ret_count = count;
	if (last == PLACE_PENDING)
		return UNWIND_PENDING;
	return last == PLACE_OUTERMOST ? UNWIND_WHOLE : UNWIND_CUT;
}
