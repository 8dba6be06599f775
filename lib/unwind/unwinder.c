/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/unwinder.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/warm.h"
#include "unwind/cfi_row.h"
#include "unwind/frame_step.h"
#include "unwind/narrow_walk.h"
#include "unwind/stack_trail.h"
#include "unwind/table_search.h"

enum {
	CACHE_BITS = 14,
	CACHE_WAYS = 4, /* one cache line */
	RECENT_REGIONS = 4
};

/* An inferred step that leads on through so many frames was right, whatever comes later. */
#define CONFIRMING_FRAMES 4

struct cached_rule {
	uint64_t key; /* the table's serial, the file offset, and whether that is in a call */
	struct frame_rule rule;
};

struct unwinder {
	const struct architecture *arch;
	uint64_t address_mask; /* takes the signature off a return address */
	uint32_t batch; /* of walks, each begun by unwinder_warm() */
	_Alignas(CACHE_LINE_BYTES) struct stack_trails trails;
	_Alignas(CACHE_LINE_BYTES) struct cached_rule cache[1 << CACHE_BITS];
};

struct walk {
	struct unwinder *unwinder;
	const struct unwind_input *input;
	const struct unwind_space *space;
	struct stack_copy stack;
	struct stack_trail *trail;
	/* Restore every register in every frame. That is slow, and seldom needed. */
	bool thorough;
	size_t effort;

	uint64_t *frames;
	size_t count, max_frames;
	/* How many frames stand if the latest inferred step turns out to have been wrong. */
	size_t certain_count;
	size_t undoubted_count; /* the same for the first doubtful step */

	struct frame frame;
	const struct unwind_region *region; /* that of the frame */
	struct unwind_region recent[RECENT_REGIONS];
	unsigned lookup_count;
};

enum walk_end {
	END_NOT_YET,
	END_WHOLE,
	END_CUT,
	END_PENDING,
	END_CONTRADICTION, /* the last step cannot have been right */
	END_NEEDS_REGISTER,
};

uint64_t unwind_register_mask(void)
{
	const struct architecture *arch = architecture_of_host();

	return arch ? arch->perf_register_mask : 0;
}

struct unwinder *unwinder_new_for(const struct architecture *arch, unsigned address_bits)
{
	struct unwinder *unwinder = aligned_alloc(_Alignof(struct unwinder), sizeof(*unwinder));

	if (!unwinder)
		return NULL;
	memset(unwinder, 0, sizeof(*unwinder));

	unwinder->arch = arch;
	unwinder->address_mask = UINT64_MAX;
	if (arch && arch->signs_return_addresses)
		unwinder->address_mask >>= 64 - address_bits;
	return unwinder;
}

struct unwinder *unwinder_new(void)
{
	/* The kernel puts the first stack of each process at the top of its address space. */
	unsigned address_bits = 64 - __builtin_clzll(getauxval(AT_RANDOM));

	return unwinder_new_for(architecture_of_host(), address_bits);
}

void unwinder_free(struct unwinder *unwinder)
{
	free(unwinder);
}

void unwinder_warm(struct unwinder *unwinder)
{
	warm_now(&unwinder->trails, sizeof(unwinder->trails));
	warm_now(unwinder->cache, sizeof(unwinder->cache));
	unwinder->batch++;
}

/* A return address may lie past the end of its function, so the call stands for it. */
static uint64_t frame_address(const struct frame *frame)
{
	return frame->pc - !frame->interrupted;
}

static uint64_t walk_file_offset(const struct walk *walk)
{
	return frame_address(&walk->frame) - walk->region->start + walk->region->file_offset;
}

static bool region_holds(const struct unwind_region *region, uint64_t address)
{
	return address >= region->start && address < region->end;
}

static enum unwind_lookup walk_find_region(struct walk *walk)
{
	uint64_t address = frame_address(&walk->frame);
	struct unwind_region found;

	if (likely(region_holds(walk->region, address)))
		return UNWIND_REGION_FOUND;
	for (walk->region = walk->recent; walk->region < walk->recent + RECENT_REGIONS;
	     walk->region++)
		if (region_holds(walk->region, address))
			return UNWIND_REGION_FOUND;

	struct unwind_region *slot = &walk->recent[walk->lookup_count++ % RECENT_REGIONS];
	enum unwind_lookup lookup = walk->space->find(walk->space->context, address, &found);
	if (lookup == UNWIND_REGION_FOUND)
		*slot = found;
	walk->region = slot;
	return lookup;
}

static struct frame_rule walk_rule_without_file(const struct walk *walk)
{
	/* On x86-64 a Python trampoline ends "sub $8,%rsp; call *%rcx; add $8,%rsp; ret". */
	enum {
		FROM_SUB_BYTES = 11,
		FROM_RET_BYTES = 1
	};
	uint64_t left = walk->region->end - walk->frame.pc;
	int words = left > FROM_RET_BYTES && left < FROM_SUB_BYTES ? 2 : 1;

	if (!walk->region->is_python_trampoline || walk->unwinder->arch != &architecture_x86_64)
		return FRAME_POINTER_RULE;
	return (struct frame_rule){ FRAME_FROM_SP, .inferred = true,
				    .cfa_offset = words * STACK_WORD, .ra_slot = -1 };
}

static struct frame_rule walk_find_rule(struct walk *walk)
{
	struct unwind_table *table = walk->region->table;
	uint64_t offset = walk_file_offset(walk);
	bool is_call = !walk->frame.interrupted;

	if (!table)
		return walk_rule_without_file(walk);
	if (unlikely(offset > INT32_MAX))
		return unwind_table_find_rule(table, offset, is_call, &walk->effort);

	uint64_t key = (uint64_t)unwind_table_serial(table) << 32 | offset << 1 | is_call;
	size_t slot = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS);
	struct cached_rule *ways = &walk->unwinder->cache[slot - slot % CACHE_WAYS];

	/* Without a branch for each way, which the CPU could not foresee. */
	size_t way = (ways[1].key == key) + 2 * (ways[2].key == key) + 3 * (ways[3].key == key);

	if (likely(ways[way].key == key))
		return ways[way].rule;
	unwind_table_warm(table, walk->unwinder->batch);

	/* A sampled address seldom comes again, so it takes the place that is next to go. */
	struct cached_rule *place = is_call ? ways : ways + CACHE_WAYS - 1;

	memmove(place + 1, place, (ways + CACHE_WAYS - 1 - place) * sizeof(*place));
	*place = (struct cached_rule){ key, unwind_table_find_rule(table, offset, is_call,
								   &walk->effort) };
	return place->rule;
}

/* Adds the current frame to the chain, if it lies in code. */
static enum walk_end walk_add_frame(struct walk *walk)
{
	enum unwind_lookup lookup = walk_find_region(walk);

	if (lookup == UNWIND_REGION_NONE && walk->count)
		return END_CONTRADICTION;
	if (walk->count == walk->max_frames || walk->effort > MAX_WALK_EFFORT)
		return END_CUT;

	walk->frames[walk->count++] = walk->frame.pc;
	if (lookup == UNWIND_REGION_FOUND)
		return END_NOT_YET;
	return lookup == UNWIND_REGION_PENDING ? END_PENDING : END_CUT;
}

/* Finds the kernel's entry for the return address in this slot, if its walk came by there. */
static bool walk_find_in_kernel_chain(const struct walk *walk, uint64_t record, uint64_t slot,
				      size_t *ret_index)
{
	const struct unwind_input *input = walk->input;
	uint64_t pc;

	for (size_t i = 1; i < input->kernel_chain_length; i++) {
		if (record + STACK_WORD == slot) {
			*ret_index = i;
			return true;
		}
		if (!stack_copy_read(&walk->stack, record + STACK_WORD, &pc) ||
		    (pc & walk->unwinder->address_mask) != input->kernel_chain[i] ||
		    !stack_copy_read(&walk->stack, record, &record))
			return false;
	}
	return false;
}

/*
 * The kernel follows frame pointers beyond the copy, and onto other stacks. Its entries are right
 * from the one that it read from our missing slot, for as long as each frame is a link of the
 * chain.
 */
static enum walk_end walk_kernel_chain(struct walk *walk, uint64_t slot, bool inferred)
{
	const struct architecture *arch = walk->unwinder->arch;
	const struct unwind_input *input = walk->input;
	struct registers sampled;
	size_t next;

	registers_load(arch, input->registers, &sampled);
	if (!walk_find_in_kernel_chain(walk, sampled.values[arch->fp], slot, &next))
		return END_CUT;

	if (inferred)
		walk->certain_count = walk->count;
	for (; next < input->kernel_chain_length; next++) {
		walk->frame.pc = input->kernel_chain[next];
		walk->frame.interrupted = false;

		enum walk_end end = walk_add_frame(walk);
		if (end != END_NOT_YET)
			return end;

		struct frame_rule rule = walk_find_rule(walk);
		if (rule.kind == FRAME_OUTERMOST)
			return END_WHOLE;
		/* A register that was no frame pointer may have led to any pointer to code. */
		if (!rule.linked)
			return walk->count - 1 == walk->certain_count ? END_CONTRADICTION : END_CUT;
	}
	return END_CUT;
}

/* After a step from the stack pointer base, to a frame that was interrupted. */
static void walk_cross_signal(struct walk *walk, uint64_t base)
{
	const struct architecture *arch = walk->unwinder->arch;
	const struct unwind_input *input = walk->input;
	uint64_t sp;

	/* Libraries that switch stacks also mark their frames as a signal's. */
	if (!stack_copy_read(&walk->stack, base + arch->signal_frame.sp, &sp) ||
	    sp != walk->frame.registers.values[arch->sp] ||
	    sp - walk->stack.address < walk->stack.size)
		return;
	if (input->gap)
		input->gap->interrupted_sp = sp;
	if (input->interrupted_stack && input->interrupted_stack->address == sp)
		walk->stack = *input->interrupted_stack;
}

static enum walk_end walk_off_copy(struct walk *walk, uint64_t slot, bool inferred)
{
	struct unwind_gap *gap = walk->input->gap;

	if (gap) {
		gap->copy_end = walk->stack.address + walk->stack.size;
		gap->missing = slot ?: gap->copy_end;
	}
	return slot ? walk_kernel_chain(walk, slot, inferred) : END_CUT;
}

static enum step_result walk_step(struct walk *walk, struct frame_rule rule, uint64_t *ret_slot)
{
	const struct architecture *arch = walk->unwinder->arch;
	struct unwind_table *table = walk->region->table;

	if (unlikely(rule.kind == FRAME_ROW || walk->thorough) && rule.kind != FRAME_OUTERMOST) {
		struct cfi_row row;

		if (table &&
		    unwind_table_find_row(table, walk_file_offset(walk), &walk->effort, &row))
			return frame_step_by_row(&walk->frame, &row, arch, &walk->stack);
	}
	return frame_step_by_rule(&walk->frame, rule, arch, &walk->stack, ret_slot);
}

static enum walk_end walk_to_caller(struct walk *walk)
{
	struct frame_rule rule = walk_find_rule(walk);
	uint64_t slot = 0, sp = walk->frame.registers.values[walk->unwinder->arch->sp];

	/* A wrong step may pick up a pointer to a function, which looks just the same. */
	if (rule.kind == FRAME_PLANTED && walk->certain_count == walk->count - 1)
		return END_CONTRADICTION;

	if (rule.kind == FRAME_UNKNOWN && walk->certain_count != walk->count - 1)
		return END_CUT;

	switch (walk_step(walk, rule, &slot)) {
	case STEP_DONE:
		stack_trail_add(walk->trail, slot);
		if (unlikely(walk->frame.interrupted))
			walk_cross_signal(walk, sp);
		if (rule.inferred)
			walk->certain_count = walk->count;
		if (rule.doubtful)
			walk->undoubted_count = MIN(walk->undoubted_count, walk->count);
		walk->frame.pc &= walk->unwinder->address_mask;
		return walk_add_frame(walk);
	case STEP_OUTERMOST:
		return END_WHOLE;
	case STEP_OFF_COPY:
		return walk_off_copy(walk, slot, rule.inferred);
	case STEP_NEEDS_REGISTER:
		return END_NEEDS_REGISTER;
	default:
		return END_CONTRADICTION;
	}
}

static enum walk_end walk_from_leaf(struct walk *walk)
{
	const struct architecture *arch = walk->unwinder->arch;
	const struct unwind_input *input = walk->input;
	struct frame *frame = &walk->frame;

	registers_load(arch, input->registers, &frame->registers);
	frame->pc = frame->registers.values[arch->pc];
	frame->interrupted = true;
	walk->stack = (struct stack_copy){ frame->registers.values[arch->sp], input->stack,
					   input->stack_size };
	walk->trail = stack_trails_follow(&walk->unwinder->trails, &walk->stack);
	walk->region = walk->recent;
	walk->count = 0;
	walk->certain_count = walk->undoubted_count = SIZE_MAX;

	enum walk_end end = walk_add_frame(walk);
	while (end == END_NOT_YET)
		end = walk_to_caller(walk);
	return end;
}

static size_t walk_count_standing(const struct walk *walk, enum walk_end end)
{
	size_t count = walk->count;

	if (end == END_CONTRADICTION && walk->certain_count < count &&
	    count - walk->certain_count < CONFIRMING_FRAMES)
		count = walk->certain_count;
	return end == END_WHOLE ? count : MIN(count, walk->undoubted_count);
}

enum unwind_result unwinder_walk(struct unwinder *unwinder, const struct unwind_input *input,
				 const struct unwind_space *space, uint64_t *frames,
				 size_t max_frames, size_t *ret_count)
{
	if (!unwinder->arch || input->abi != PERF_SAMPLE_REGS_ABI_64)
		return narrow_walk(unwinder->arch, input, space, frames, max_frames, ret_count);

	struct walk walk = {
		.unwinder = unwinder,
		.input = input,
		.space = space,
		.frames = frames,
		.max_frames = max_frames,
	};
	enum walk_end end = walk_from_leaf(&walk);
	if (end == END_NEEDS_REGISTER && walk.effort <= MAX_WALK_EFFORT) {
		walk.thorough = true;
		end = walk_from_leaf(&walk);
	}

	*ret_count = walk_count_standing(&walk, end);
	if (end == END_PENDING)
		return UNWIND_PENDING;
	return end == END_WHOLE ? UNWIND_WHOLE : UNWIND_CUT;
}
