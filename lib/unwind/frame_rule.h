/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* frame_rule.h: how to get from one frame to its caller, in the eight bytes that are cached. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STACK_WORD 8
#define STACK_ALIGNMENT 16 /* at a call */

/* The CFA, or canonical frame address, is the stack pointer as it was before the call. */
enum frame_kind {
	FRAME_UNKNOWN,
	FRAME_FROM_SP, /* the CFA is the stack pointer plus cfa_offset */
	FRAME_FROM_FP, /* the CFA is the frame pointer plus cfa_offset */
	FRAME_RECORD, /* the frame pointer addresses the caller's, and then the return address */
	FRAME_STACK_SWITCH, /* the same, but a null frame pointer says that there is no caller */
	FRAME_ROW, /* too involved for this form: evaluate the whole DWARF row */
	FRAME_SIGNAL, /* the kernel's signal frame lies at the stack pointer */
	FRAME_CLONE, /* just after clone(): a leaf in the parent, outermost in the child */
	FRAME_PLANTED, /* no call returns here: makecontext() or its like began the stack */
	FRAME_OUTERMOST,
};

struct frame_rule {
	unsigned kind : 4; /* enum frame_kind */
	unsigned inferred : 1; /* no compiler said so: the rest of the walk has to bear it out */
	unsigned doubtful : 1; /* and only a walk that ends whole does */
	unsigned linked : 1; /* this frame is a link of the frame pointer chain */
	signed cfa_offset : 25;
	/* In words from the CFA. Zero says that the register still has the caller's value. */
	int16_t fp_slot;
	int16_t ra_slot;
};

#define FRAME_POINTER_RULE ((struct frame_rule){ FRAME_RECORD, .inferred = true, .linked = true })

/* Takes offsets in bytes. False if they do not fit. */
static inline bool frame_rule_set_offsets(struct frame_rule *rule, int64_t cfa_offset,
					  int64_t fp_offset, int64_t ra_offset)
{
	rule->cfa_offset = (int)cfa_offset;
	rule->fp_slot = (int16_t)(fp_offset / STACK_WORD);
	rule->ra_slot = (int16_t)(ra_offset / STACK_WORD);
	return rule->cfa_offset == cfa_offset && rule->fp_slot * STACK_WORD == fp_offset &&
	       rule->ra_slot * STACK_WORD == ra_offset;
}
