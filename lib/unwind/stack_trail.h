/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * stack_trail.h: where the last walk of each stack found its return addresses. Zero-initialise it.
 *
 * A copy is in no cache of this CPU, and each step would wait for its line in turn. The outer
 * frames seldom move, so their lines can all be asked for at once.
 */
#pragma once

#include "base/warm.h"
#include "unwind/thread_state.h"

#define STACK_TRAIL_SLOTS 31
#define STACK_TRAILS 61 /* a prime, as stacks lie at even distances */
#define STACK_TRAIL_SHIFT 20
#define STACK_INNER_BYTES (2 * KIB) /* asked for in any case */

struct stack_trail {
	uint32_t count;
	uint32_t slots[STACK_TRAIL_SLOTS]; /* the low halves of the outermost ones' addresses */
};

struct stack_trails {
	struct stack_trail trails[STACK_TRAILS];
};

/* Returns the stack's trail, emptied for the walk to come. */
static _always_inline_ struct stack_trail *stack_trails_follow(struct stack_trails *all,
							       const struct stack_copy *stack)
{
	struct stack_trail *trail =
		&all->trails[(stack->address >> STACK_TRAIL_SHIFT) % STACK_TRAILS];

	for (size_t i = 0; i < MIN(trail->count, STACK_TRAIL_SLOTS); i++) {
		uint32_t offset = trail->slots[i] - (uint32_t)stack->address;

		if (offset < stack->size)
			__builtin_prefetch(stack->bytes + offset);
	}
	warm_soon(stack->bytes, MIN(stack->size, STACK_INNER_BYTES));
	trail->count = 0;
	return trail;
}

static inline void stack_trail_add(struct stack_trail *trail, uint64_t slot)
{
	trail->slots[trail->count++ % STACK_TRAIL_SLOTS] = slot;
}
