/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * thread_state.h: what is known of a thread in one frame: some registers, and a copy of its stack.
 */
#pragma once

#include <string.h>

#include "unwind/architecture.h"
#include "unwind/frame_rule.h"

struct registers {
	uint64_t known; /* a REGISTER_BIT() for each */
	uint64_t values[REGISTER_COUNT];
};

struct stack_copy {
	uint64_t address;
	const uint8_t *bytes;
	size_t size;
};

enum read_result {
	READ_OK,
	READ_NO_REGISTER,
	READ_NO_MEMORY,
	READ_INVALID,
};

static inline bool registers_get(const struct registers *registers, uint64_t number, uint64_t *ret)
{
	if (number >= REGISTER_COUNT || !(registers->known & REGISTER_BIT(number)))
		return false;
	*ret = registers->values[number];
	return true;
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->known |= REGISTER_BIT(number);
	registers->values[number] = value;
}

/* From those of a sample. */
static inline void registers_load(const struct architecture *arch, const uint64_t *sampled,
				  struct registers *ret)
{
	for (unsigned i = 0; i < arch->perf_register_count; i++)
		ret->values[arch->perf_registers[i]] = sampled[i];
	ret->known = REGISTER_BIT(arch->perf_register_count) - 1;
}

static inline bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *ret)
{
	uint64_t offset = address - stack->address;

	if (offset >= stack->size || stack->size - offset < STACK_WORD)
		return false;
	memcpy(ret, stack->bytes + offset, STACK_WORD);
	return true;
}
