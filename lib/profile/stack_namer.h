/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* stack_namer.h: turns a sample's addresses into frames. Not thread-safe. */
#pragma once

#include "profile/recorded_host.h"

struct stack_namer;

struct stack {
	const uint32_t *frames; /* of a frame_table, the leaf first */
	size_t depth; /* at least 1 */
};

/* Borrows host. NULL when out of memory. */
struct stack_namer *stack_namer_new(const struct recorded_host *host);
void stack_namer_free(struct stack_namer *namer);

/*
 * Gives the whole stack, or only the sampled frame. It lasts until the next call. A stack that
 * perf copied (--call-graph dwarf) is unwound here. -ENOMEM.
 */
int stack_namer_name(struct stack_namer *namer, const struct decoded_record *sample, bool leaf_only,
		     struct stack *ret);
/* An enum context, or -ENOMEM. Spoils the last stack. */
int stack_namer_context(struct stack_namer *namer, const struct decoded_record *sample);
