/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/bare_code.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/macros.h"
#include "unwind/architecture.h"
#include "unwind/code_scan.h"
#include "unwind/code_sweep.h"

/* All of musl fits. What does not, such as V8's built-in code, is left to its frame pointers. */
#define MAX_COPIED_BYTES MIB
#define MAX_COPIED_STRETCHES 4096
#define NOT_COPIED UINT32_MAX

enum {
	MAX_FUNCTION_ALIGNMENT = 64,
	MAX_ENTRY_BYTES = 256,
	FRAME_SETUP_REACH_BYTES = 16384
};
enum {
	CLONE_TAIL_BYTES = 10
};

/* Whether the gap between two functions is what aligning the second would leave. */
static bool is_padding(uint64_t address, uint32_t size)
{
	uint64_t end = address + size;

	return size < MIN(end & -end, MAX_FUNCTION_ALIGNMENT);
}

static int add_stretch(struct bare_code *code, int fd, const struct code_segment *segment,
		       uint32_t start, uint32_t end)
{
	struct range stretch = { start, end, NOT_COPIED };
	size_t size = end - start;

	if (size <= MAX_COPIED_BYTES - code->bytes.size &&
	    code->stretches.count < MAX_COPIED_STRETCHES) {
		void *copy = buffer_reserve(&code->bytes, size);
		if (!copy)
			return -ENOMEM;

		int r = file_pread_all(fd, copy, size,
				       segment->file_offset + (start - segment->start));
		if (r < 0)
			return r;
		stretch.value = code->bytes.size;
		code->bytes.size += size;
	}
	return range_index_add(&code->stretches, stretch);
}

/* Takes the lowest range that starts before limit from any of the indexes. */
static const struct range *next_covered(const struct range_index *const *covered, size_t *taken,
					size_t count, uint32_t limit)
{
	const struct range *lowest = NULL;
	size_t *source = NULL;

	for (size_t i = 0; i < count; i++) {
		if (taken[i] < covered[i]->count && covered[i]->ranges[taken[i]].start < limit) {
			lowest = &covered[i]->ranges[taken[i]];
			limit = lowest->start;
			source = &taken[i];
		}
	}
	if (source)
		++*source;
	return lowest;
}

int bare_code_load(struct bare_code *code, const struct architecture *arch, int fd,
		   const struct code_layout *layout, const struct range_index *const *covered,
		   size_t count)
{
	_cleanup_free_ size_t *taken = calloc(count, sizeof(*taken));
	if (!taken)
		return -ENOMEM;

	code->arch = arch;
	for (size_t i = 0; i < layout->count; i++) {
		const struct code_segment *segment = &layout->segments[i];
		const struct range *next;
		uint32_t start = segment->start;

		do {
			next = next_covered(covered, taken, count, segment->end);

			uint32_t end = next ? next->start : segment->end;
			bool between = next && start != segment->start;
			if (start < end &&
			    !(between && is_padding(layout->base + start, end - start))) {
				int r = add_stretch(code, fd, segment, start, end);
				if (r < 0)
					return r;
			}
			start = MAX(start, next ? next->end : end);
		} while (next);
	}
	return range_index_seal(&code->stretches);
}

static bool matches(const uint8_t *bytes, size_t size, size_t offset, struct code_pattern pattern)
{
	return offset <= size && pattern.size <= size - offset &&
	       memcmp(bytes + offset, pattern.bytes, pattern.size) == 0;
}

void bare_code_set_entry(struct bare_code *code, uint32_t position)
{
	const struct range *stretch = range_index_find(&code->stretches, position);
	const struct architecture *arch = code->arch;

	if (!stretch || stretch->value == NOT_COPIED)
		return;

	const uint8_t *bytes = code->bytes.data + stretch->value + (position - stretch->start);
	size_t size = MIN(stretch->end - position, MAX_ENTRY_BYTES);
	size_t offset = matches(bytes, size, 0, arch->landing_pad) ? arch->landing_pad.size : 0;

	/* A library's entry point may be any function that happens to come first. */
	if (!matches(bytes, size, offset, arch->entry_points[0]) &&
	    !matches(bytes, size, offset, arch->entry_points[1]))
		return;

	/* It runs straight on, up to a jump through a register or a halt. */
	for (bool more = true; more && offset < size;) {
		struct instruction i = arch->decode(bytes, size, offset);

		offset += i.length;
		more = i.flow != FLOW_STOP && i.flow != FLOW_JUMP && i.flow != FLOW_RETURN;
	}
	code->entry = (struct range){ .start = position, .end = position + offset };
}

static bool is_sigreturn(const struct architecture *arch, const uint8_t *bytes, size_t size,
			 size_t offset)
{
	for (size_t back = 0; back <= MIN(offset, arch->sigreturn.size - 1); back++)
		if (matches(bytes, size, offset - back, arch->sigreturn))
			return true;
	return false;
}

static bool follows_frame_setup(const struct architecture *arch, const uint8_t *bytes,
				size_t offset)
{
	size_t reach = MIN(offset, FRAME_SETUP_REACH_BYTES);

	return memmem(bytes + offset - reach, reach, arch->frame_setup.bytes,
		      arch->frame_setup.size);
}

static struct frame_rule infer_rule(const struct architecture *arch, const uint8_t *bytes,
				    size_t size, size_t offset, bool after_call)
{
	if (is_sigreturn(arch, bytes, size, offset))
		return (struct frame_rule){ .kind = FRAME_SIGNAL };
	if (after_call && matches(bytes, size, offset, arch->thread_exit))
		return (struct frame_rule){ .kind = FRAME_OUTERMOST };
	if (offset < CLONE_TAIL_BYTES && arch->is_clone_tail && arch->is_clone_tail(bytes, size))
		return (struct frame_rule){ FRAME_CLONE, .cfa_offset = STACK_WORD, .ra_slot = -1 };

	struct frame_rule rule = code_scan(arch, bytes, size, offset, after_call);
	if (rule.kind != FRAME_RECORD)
		return rule;

	struct frame_rule swept = { .kind = FRAME_UNKNOWN };
	if (after_call)
		swept = code_sweep(arch, bytes, offset);
	return swept.kind == FRAME_UNKNOWN && follows_frame_setup(arch, bytes, offset) ? rule :
											 swept;
}

bool bare_code_find(const struct bare_code *code, uint32_t position, bool is_call,
		    struct frame_rule *ret)
{
	uint32_t next = position + is_call;
	const struct range *stretch = range_index_find(&code->stretches, position);

	/* What a signal handler returns to may come first in its stretch. */
	if (!stretch)
		stretch = range_index_find(&code->stretches, next);
	if (!stretch)
		return false;

	if (position >= code->entry.start && position < code->entry.end)
		*ret = (struct frame_rule){ .kind = FRAME_OUTERMOST };
	else if (stretch->value == NOT_COPIED)
		*ret = FRAME_POINTER_RULE;
	else
		*ret = infer_rule(code->arch, code->bytes.data + stretch->value,
				  stretch->end - stretch->start, next - stretch->start, is_call);
	return true;
}

size_t bare_code_size_bytes(const struct bare_code *code)
{
	return code->bytes.capacity + range_index_size_bytes(&code->stretches);
}

void bare_code_done(struct bare_code *code)
{
	range_index_done(&code->stretches);
	buffer_done(&code->bytes);
}
