/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* unwinder.h: registers and a copied stack in, a callchain out. Not thread-safe. Never blocks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct architecture;
struct stack_copy;
struct unwind_table;
struct unwinder;

/* Where a walk left its copy of the stack. Zero stands for nowhere. */
struct unwind_gap {
	uint64_t interrupted_sp; /* a signal's frame led to this other stack */
	uint64_t missing, copy_end; /* it needed a word from beyond the end */
};

/* The user part of a sample. */
struct unwind_input {
	uint64_t abi; /* PERF_SAMPLE_REGS_ABI_32 or _64 */
	const uint64_t *registers; /* those of unwind_register_mask(), lowest bit first */
	const uint8_t *stack; /* from the stack pointer up */
	size_t stack_size; /* the bytes that the kernel could copy */
	const uint64_t *kernel_chain; /* the kernel's walk of user frame pointers, leaf first */
	size_t kernel_chain_length;
	/* Both optional. */
	struct unwind_gap *gap; /* zeroed, for the walk to fill */
	const struct stack_copy *interrupted_stack; /* from the gap's interrupted_sp up */
};

/* One executable mapping. */
struct unwind_region {
	uint64_t start, end;
	uint64_t file_offset;
	struct unwind_table *table; /* NULL for code without a file: JIT output */
	bool is_python_trampoline; /* exactly one, from "python -X perf", with no table */
};

enum unwind_lookup {
	UNWIND_REGION_FOUND,
	UNWIND_REGION_NONE, /* no code at this address */
	UNWIND_REGION_UNREADABLE, /* code, but its file's rules cannot be had; only start and end
				     are set */
	UNWIND_REGION_PENDING, /* its table is being loaded */
};

struct unwind_space {
	enum unwind_lookup (*find)(void *context, uint64_t address, struct unwind_region *ret);
	void *context;
};

enum unwind_result {
	UNWIND_WHOLE, /* the last frame is the thread's outermost */
	UNWIND_CUT, /* the frames are right, but more lie above them */
	UNWIND_PENDING, /* a lookup was pending: the frames are those up to it, as when cut */
};

/* For attr.sample_regs_user. 0 where there is no unwinder for this architecture. */
uint64_t unwind_register_mask(void);

/* NULL when out of memory. */
struct unwinder *unwinder_new(void);
/* For samples from a machine of this kind, whose user addresses have so many bits. */
struct unwinder *unwinder_new_for(const struct architecture *arch, unsigned address_bits);
void unwinder_free(struct unwinder *unwinder);
/* Before many walks: reading the rule cache in one go beats missing it frame by frame. */
void unwinder_warm(struct unwinder *unwinder);

/* Fills frames, leaf first, as the kernel would: the sampled address, then return addresses. */
enum unwind_result unwinder_walk(struct unwinder *unwinder, const struct unwind_input *input,
				 const struct unwind_space *space, uint64_t *frames,
				 size_t max_frames, size_t *ret_count);
