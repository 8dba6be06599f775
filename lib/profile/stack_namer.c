/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/stack_namer.h"

#include <errno.h>

#include "base/array.h"
#include "base/text.h"
#include "symbols/symbol_table.h"
#include "unwind/unwinder.h"

#define CACHE_BITS 16
#define MAX_UNWOUND_FRAMES 1024
#define KERNEL_DEFAULT_MAX_STACK 127U
#define CONTEXT_USER_DEFERRED ((uint64_t)-640) /* of Linux 6.19: a cookie follows, not frames */

/* By place in a binary, so that it serves every process and every file that maps that. */
struct cached_frame {
	uint64_t position;
	uint32_t owner; /* see struct stretch */
	uint32_t frame;
};

/* The mapping that the last address lay in. */
struct stretch {
	const struct memory_map *map;
	const struct mapped_code *code;
	uint64_t start, length;
	uint64_t to_position; /* what to add to an address */
	/*
	 * Twice the binary's number. The name of other code in the kernel depends on more than
	 * that, so it goes by address, and twice the map's version plus one.
	 */
	uint32_t owner;
};

struct stack_namer {
	const struct recorded_host *host;
	struct frame_table *table;
	struct unwinder *unwinder; /* made for the first copied stack */

	const struct memory_map *user_map; /* of the sample in hand */
	struct stretch stretch; /* likewise */
	uint32_t *frames;
	size_t depth, capacity;

	const struct binary *shifted_kernel; /* what kernel_shift was worked out for */
	uint64_t shifted_anchor, kernel_shift;

	struct cached_frame cache[1 << CACHE_BITS];
};

struct stack_namer *stack_namer_new(const struct recorded_host *host)
{
	struct stack_namer *namer = calloc(1, sizeof(*namer));

	if (namer) {
		namer->host = host;
		namer->table = host->frames;
	}
	return namer;
}

void stack_namer_free(struct stack_namer *namer)
{
	if (!namer)
		return;
	unwinder_free(namer->unwinder);
	free(namer->frames);
	free(namer);
}

/* How far the recorded boot's kernel lay from where its symbol table has it. */
static uint64_t kernel_shift(struct stack_namer *namer)
{
	const struct recorded_host *host = namer->host;
	const struct symbol_table *symbols = binary_symbols(host->kernel, &namer->table->search);
	uint64_t address = host->kernel_anchor_address, listed = address;

	if (namer->shifted_kernel != host->kernel || namer->shifted_anchor != address) {
		if (symbols && address)
			symbol_table_position_of(symbols, host->kernel_anchor, &listed);
		namer->shifted_kernel = host->kernel;
		namer->shifted_anchor = address;
		namer->kernel_shift = address - listed;
	}
	return namer->kernel_shift;
}

/* kallsyms also lists what lies outside the kernel's own mapping: modules, and its init code. */
static uint32_t name_in_kernel(struct stack_namer *namer, const struct mapped_code *code,
			       uint64_t address)
{
	bool in_module = code && code->binary->kind == BINARY_MODULE;
	uint32_t frame = FRAME_UNKNOWN, listed;
	const struct frame *found;

	if (code && code->function)
		return frame_table_add(namer->table, code->binary, code->function);
	if (in_module)
		frame = frame_table_find(namer->table, code->binary, address - code->start, false);
	if (!namer->host->kernel || frame_table_get(namer->table, frame)->named ||
	    (in_module && kernel_shift(namer) != 0))
		return frame;

	listed = frame_table_find(namer->table, namer->host->kernel, address - kernel_shift(namer),
				  false);
	found = frame_table_get(namer->table, listed);
	if (in_module && found->named)
		return frame_table_add(namer->table, code->binary, found->function);
	return found->named || (code && !in_module) ? listed : frame;
}

static uint32_t name_address(struct stack_namer *namer, uint64_t address, bool is_return)
{
	const struct stretch *stretch = &namer->stretch;

	if (stretch->map && stretch->map == namer->host->kernel_map)
		return name_in_kernel(namer, stretch->code, address);
	return stretch->code ? frame_table_find(namer->table, stretch->code->binary,
						address + stretch->to_position, is_return) :
			       FRAME_UNKNOWN;
}

/* False if the address is not mapped. */
static bool find_stretch(struct stack_namer *namer, const struct memory_map *map, uint64_t address)
{
	const struct mapped_code *code = map ? memory_map_find(map, address) : NULL;
	struct stretch *stretch = &namer->stretch;

	*stretch = (struct stretch){ .map = map, .code = code };
	if (!code)
		return false;
	stretch->start = code->start;
	stretch->length = code->end - code->start;
	stretch->owner = 2 * code->binary->number;
	if (map != namer->host->kernel_map)
		stretch->to_position = code->file_offset - code->start;
	else if (code->binary == namer->host->kernel)
		stretch->to_position = -kernel_shift(namer);
	else
		stretch->owner = 2 * map->version + 1;
	return true;
}

static inline uint32_t name_in_stretch(struct stack_namer *namer, uint64_t address, bool is_return)
{
	uint64_t position = address + namer->stretch.to_position;
	uint32_t owner = namer->stretch.owner;
	uint64_t hash = (position + ((uint64_t)owner << 40)) * UINT64_C(0x9e3779b97f4a7c15);
	/* Return addresses have the odd entries to themselves. */
	struct cached_frame *cached =
		&namer->cache[((hash >> (64 - CACHE_BITS)) & ~1U) | is_return];

	if (unlikely(cached->position != position || cached->owner != owner))
		*cached = (struct cached_frame){ position, owner,
						 name_address(namer, address, is_return) };
	return cached->frame;
}

/* The caller has made room for one frame. */
static inline void push_address(struct stack_namer *namer, const struct memory_map *map,
				uint64_t address, bool is_return)
{
	const struct stretch *stretch = &namer->stretch;
	bool is_mapped = (map == stretch->map && address - stretch->start < stretch->length) ||
			 find_stretch(namer, map, address);

	namer->frames[namer->depth++] = likely(is_mapped) ?
						name_in_stretch(namer, address, is_return) :
						name_address(namer, address, is_return);
}

static void push_cut_mark(struct stack_namer *namer)
{
	struct binary *mark = frame_table_binary(namer->table, BINARY_USER, PERFDATA_STACK_CUT_PATH,
						 &(struct build_id){}, NULL);

	if (mark)
		namer->frames[namer->depth++] = frame_table_find(namer->table, mark, 0, false);
}

static void push_callchain(struct stack_namer *namer, const struct decoded_record *sample,
			   const struct memory_map *map)
{
	bool is_first = true, in_user = false, is_return = false;

	for (size_t i = 0; i < sample->callchain_length; i++) {
		uint64_t address = sample->callchain[i];

		if (unlikely(address == CONTEXT_USER_DEFERRED)) {
			push_cut_mark(namer);
			return;
		}
		if (unlikely(address >= PERF_CONTEXT_MAX)) {
			in_user = address == PERF_CONTEXT_USER;
			is_return = false;
			map = in_user			     ? namer->user_map :
			      address == PERF_CONTEXT_KERNEL ? namer->host->kernel_map :
							       NULL;
			continue;
		}
		if (!is_first || address != sample->ip)
			push_address(namer, map, address, is_return);
		is_first = false;
		is_return = in_user;
	}
}

static enum unwind_lookup find_unwind_region(void *context, uint64_t address,
					     struct unwind_region *ret)
{
	struct stack_namer *namer = context;
	const struct mapped_code *code = memory_map_find(namer->user_map, address);

	if (!code)
		return UNWIND_REGION_NONE;
	*ret = (struct unwind_region){
		.start = code->start,
		.end = code->end,
		.file_offset = code->file_offset,
		.table = binary_rules(code->binary, &namer->table->search),
	};
	/* JIT code has no rules to be missed. */
	return ret->table || text_ends_with(code->binary->path, ".map") ? UNWIND_REGION_FOUND :
									  UNWIND_REGION_UNREADABLE;
}

/* Picks the unwinder's registers out of the sample's. False if some are missing. */
static bool pick_registers(const struct decoded_record *sample, uint64_t ret[static 64])
{
	uint64_t stored = sample->event->attr.sample_regs_user, wanted = unwind_register_mask();

	for (size_t bit = 0, from = 0, to = 0; bit < 64; from += stored >> bit++ & 1)
		if ((stored & wanted) >> bit & 1)
			ret[to++] = sample->user_regs[from];
	return wanted != 0 && (stored & wanted) == wanted;
}

static void push_copied_stack(struct stack_namer *namer, const struct decoded_record *sample,
			      bool has_user_leaf)
{
	const struct unwind_space space = { find_unwind_region, namer };
	uint64_t registers[64], addresses[MAX_UNWOUND_FRAMES];
	const struct unwind_input input = {
		.abi = sample->user_regs_abi,
		.registers = registers,
		.stack = sample->user_stack.next,
		.stack_size = cursor_left(&sample->user_stack),
	};
	enum unwind_result result = UNWIND_CUT;
	size_t count = 0;

	namer->unwinder = namer->unwinder ?: unwinder_new();
	if (namer->unwinder && pick_registers(sample, registers))
		result = unwinder_walk(namer->unwinder, &input, &space, addresses,
				       ARRAY_SIZE(addresses), &count);
	for (size_t i = has_user_leaf; i < count; i++)
		push_address(namer, namer->user_map, addresses[i], i > 0);
	if (result != UNWIND_WHOLE)
		push_cut_mark(namer);
}

/* Puts after each inlined frame those that it is inlined into. */
static int add_inlining_frames(struct stack_namer *namer)
{
	size_t from = namer->depth, to = from;

	for (size_t i = 0; i < from; i++) {
		uint32_t frame = namer->frames[i];

		do {
			if (array_reserve(namer->frames, namer->capacity, to + 1) < 0)
				return -ENOMEM;
			namer->frames[to++] = frame;
			frame = frame_table_get(namer->table, frame)->inlined_into;
		} while (frame != FRAME_UNKNOWN);
	}
	namer->depth = to - from;
	memmove(namer->frames, namer->frames + from, namer->depth * sizeof(*namer->frames));
	return 0;
}

static uint16_t cpu_mode(const struct decoded_record *sample)
{
	return sample->header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

int stack_namer_name(struct stack_namer *namer, const struct decoded_record *sample, bool leaf_only,
		     struct stack *ret)
{
	const struct recorded_thread *process = recorded_host_thread(namer->host, sample->pid);
	bool in_user = cpu_mode(sample) == PERF_RECORD_MISC_USER;
	const struct memory_map *map = NULL;

	if (array_reserve(namer->frames, namer->capacity,
			  sample->callchain_length + MAX_UNWOUND_FRAMES + 2) < 0)
		return -ENOMEM;
	namer->depth = 0;
	namer->stretch.length = 0;
	namer->user_map = process ? process->map : NULL;
	if (in_user)
		map = namer->user_map;
	else if (cpu_mode(sample) == PERF_RECORD_MISC_KERNEL)
		map = namer->host->kernel_map;

	push_address(namer, map, sample->ip, false);
	if (!leaf_only) {
		push_callchain(namer, sample, map);
		if (sample->user_regs && sample->event->attr.exclude_callchain_user)
			push_copied_stack(namer, sample, in_user);
		if (namer->table->search.lines && add_inlining_frames(namer) < 0)
			return -ENOMEM;
	}
	*ret = (struct stack){ namer->frames, namer->depth };
	return namer->table->failed ? -ENOMEM : 0;
}

/* A copy of the sample with nothing but the kernel's part of its stack. */
static struct decoded_record kernel_part(const struct decoded_record *sample)
{
	struct decoded_record part = *sample;

	part.user_regs = NULL;
	for (size_t i = 0; i < part.callchain_length; i++)
		if (part.callchain[i] >= PERF_CONTEXT_MAX &&
		    part.callchain[i] != PERF_CONTEXT_KERNEL)
			part.callchain_length = i;
	return part;
}

int stack_namer_context(struct stack_namer *namer, const struct decoded_record *sample)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	struct decoded_record part;
	struct context_walk walk = {};
	struct stack stack;
	int r;

	/* common_flags follows the 16-bit common_type. */
	if (attr->type == PERF_TYPE_TRACEPOINT && cursor_left(&sample->raw) > 2)
		return context_of_trace_flags(sample->raw.next[2]);
	/*
	 * Only tasks wait, though one that was preempted has the way into an interrupt on its
	 * stack.
	 */
	if (recorded_event_is_off_cpu(sample->event))
		return CONTEXT_TASK;
	if (cpu_mode(sample) != PERF_RECORD_MISC_KERNEL)
		return cpu_mode(sample) == PERF_RECORD_MISC_USER ? CONTEXT_TASK : CONTEXT_UNKNOWN;

	part = kernel_part(sample);
	r = stack_namer_name(namer, &part, false, &stack);
	if (r < 0)
		return r;
	for (size_t i = 0; i < stack.depth; i++)
		context_walk_step(&walk, frame_table_get(namer->table, stack.frames[i])->marker);
	if (walk.verdict != CONTEXT_ANY)
		return walk.verdict;

	/* No marker means a task only if the walk got to the end of the kernel's stack. */
	return stack.depth > 1 &&
			       stack.depth < (attr->sample_max_stack ?: KERNEL_DEFAULT_MAX_STACK) ?
		       CONTEXT_TASK :
		       CONTEXT_UNKNOWN;
}
