/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* frame_step.h: from one frame's registers to its caller's. */
#pragma once

#include "unwind/thread_state.h"

struct cfi_row;

struct frame {
	uint64_t pc;
	bool interrupted; /* pc is not a return address, and every register is live */
	struct registers registers;
};

enum step_result {
	STEP_DONE,
	STEP_OUTERMOST, /* there is no caller */
	STEP_OFF_COPY, /* the return address lies outside the copy of the stack */
	STEP_NEEDS_REGISTER, /* one that only whole rows restore */
	STEP_FAILED,
};

/* Both change the frame only on STEP_DONE. On STEP_OFF_COPY, *ret_slot is the missing word. */
enum step_result frame_step_by_rule(struct frame *frame, struct frame_rule rule,
				    const struct architecture *arch, const struct stack_copy *stack,
				    uint64_t *ret_slot);
enum step_result frame_step_by_row(struct frame *frame, const struct cfi_row *row,
				   const struct architecture *arch, const struct stack_copy *stack);
