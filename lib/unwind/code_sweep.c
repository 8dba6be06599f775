/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/code_sweep.h"

#include "base/macros.h"
#include "unwind/architecture.h"

/* Decoding that starts within an instruction falls into step after a few. */
enum {
	REACH_BYTES = 1024
};

/* Offsets from the stack pointer on entry. A slot is 0 until its register has been stored. */
struct prologue {
	int64_t sp, fp_slot, ra_slot;
	bool lost, has_called;
};

static void prologue_execute(struct prologue *p, const struct instruction *i)
{
	if (i->transfer == TRANSFER_STORE && i->moves_fp && !p->fp_slot)
		p->fp_slot = p->sp + i->fp_offset;
	if (i->transfer == TRANSFER_STORE && i->moves_ra && !p->ra_slot)
		p->ra_slot = p->sp + i->ra_offset;
	p->sp += i->sp_change;
	/* With a frame pointer the frame may grow at run time, and is better walked by that. */
	p->lost |= i->sp_lost || i->sp_from_fp || (i->fp_from_sp && p->fp_slot == p->sp);
}

static struct frame_rule prologue_rule(const struct prologue *p, const struct architecture *arch)
{
	struct frame_rule rule = { .kind = FRAME_FROM_SP, .inferred = true, .doubtful = true };
	int64_t pushed = arch->link_register ? 0 : STACK_WORD, size = pushed - p->sp;

	if (p->lost || size <= 0 || size % STACK_ALIGNMENT ||
	    (arch->link_register && !p->ra_slot) ||
	    !frame_rule_set_offsets(&rule, size, p->fp_slot ? p->fp_slot - pushed : 0,
				    p->ra_slot - pushed))
		rule.kind = FRAME_UNKNOWN;
	return rule;
}

struct frame_rule code_sweep(const struct architecture *arch, const uint8_t *code, size_t size)
{
	size_t offset = size - MIN(size, REACH_BYTES);
	struct prologue function = { .lost = true }, block = { .lost = offset > 0 };

	while (offset < size) {
		struct instruction i = arch->decode(code, size, offset);

		/*
		 * Where calls push nothing, a frame is complete by its first call. If it seems to
		 * grow later, the last call never returned and this is the next function.
		 */
		if (arch->link_register && block.has_called && i.sp_change < 0)
			block = (struct prologue){};
		prologue_execute(&block, &i);
		offset += i.length ?: 1;
		if (i.flow != FLOW_NEXT && block.sp < 0)
			function = block;
		if (i.flow == FLOW_CALL) {
			/* A block that makes no frame of its own is a part of the last function. */
			if (block.sp == 0 && !block.lost)
				block = function;
			block.has_called = true;
			if (offset == size)
				return prologue_rule(&block, arch);
		} else if (i.flow != FLOW_NEXT && i.flow != FLOW_BRANCH) {
			block = (struct prologue){};
		}
	}
	return (struct frame_rule){ .kind = FRAME_UNKNOWN };
}
