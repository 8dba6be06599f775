/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/go_frames.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "symbols/go_table.h"
#include "unwind/architecture.h"
#include "unwind/leb128.h"

#define MAX_PC_TABLES_BYTES (64 * MIB)
#define MAX_SIZES_BYTES (16 * MIB)
#define MAX_PCSP_BYTES (4 * KIB)

/* The runtime's FuncFlag. */
enum {
	FLAG_TOP_FRAME = 1,
	FLAG_SP_WRITE = 2
};

enum role {
	ROLE_ORDINARY,
	ROLE_OUTERMOST,
	ROLE_STACK_SWITCH,
	ROLE_SIGNAL_HANDLER
};

/* A pcsp table is a list of runs of instructions, each with the size of the frame there. */
struct pcsp_reader {
	struct cursor code;
	uint64_t run_end; /* in quanta from the function's start */
	int64_t size_change; /* from -1 */
};

struct loader {
	struct go_frames *frames;
	const struct go_table *table;
	const struct code_layout *layout;
	const uint8_t *pc_tables;
};

static bool pcsp_next(struct pcsp_reader *reader)
{
	uint32_t zigzag = cursor_uleb128(&reader->code);

	if (!zigzag)
		return false;
	reader->size_change += zigzag & 1 ? -(int64_t)(zigzag >> 1) - 1 : zigzag >> 1;
	reader->run_end += cursor_uleb128(&reader->code);
	return !reader->code.overrun;
}

static enum role find_role(const struct go_table *table, const struct go_function *function)
{
	static const char handler[] = "runtime.sigtramp";
	char name[sizeof(handler)];

	if (!(function->flags & FLAG_TOP_FRAME))
		return function->flags & FLAG_SP_WRITE ? ROLE_STACK_SWITCH : ROLE_ORDINARY;

	/* Go's own tracebacks end in its signal handler, but the thread's stack goes on. */
	if (file_pread_all(table->fd, name, sizeof(name), table->names_offset + function->name) < 0)
		return ROLE_ORDINARY;
	return memcmp(name, handler, sizeof(name)) == 0 ? ROLE_SIGNAL_HANDLER : ROLE_OUTERMOST;
}

static int add_function(void *context, const struct go_function *function)
{
	const struct loader *loader = context;
	const struct go_table *table = loader->table;
	struct buffer *sizes = &loader->frames->sizes;
	struct range range = { .value = sizes->size };

	if (!function->pcsp || function->pcsp >= table->pc_tables_size)
		return 0;

	const uint8_t *pcsp = loader->pc_tables + function->pcsp;
	struct pcsp_reader reader = {
		.code = cursor_over(pcsp,
				    MIN(table->pc_tables_size - function->pcsp, MAX_PCSP_BYTES)),
	};
	while (pcsp_next(&reader))
		continue;

	/* Past the last run lies padding, or C code that was linked in between. */
	uint64_t size = MIN(reader.run_end * table->pc_quantum, function->end - function->start);
	if (!reader.code.overrun &&
	    code_layout_place(loader->layout, function->start, size, &range.start))
		range.end = range.start + size;

	uint8_t role = find_role(table, function);
	buffer_add(sizes, &role, sizeof(role));
	buffer_add(sizes, pcsp, reader.code.next - pcsp);
	if (sizes->failed || sizes->size > MAX_SIZES_BYTES)
		return sizes->failed ? -ENOMEM : -EFBIG;
	return range.end ? range_index_add(&loader->frames->functions, range) : 0;
}

int go_frames_load(struct go_frames *frames, const struct elf_file *elf,
		   const struct code_layout *layout)
{
	struct go_table table;

	if (!go_table_find(elf, &table) || !table.pc_tables_size)
		return 0;
	if (table.pc_tables_size > MAX_PC_TABLES_BYTES)
		return -EFBIG;

	/* Functions share these tables, so the small part that is kept lies all over them. */
	_cleanup_free_ uint8_t *pc_tables = malloc(table.pc_tables_size);
	if (!pc_tables)
		return -ENOMEM;
	int r = file_pread_all(elf->fd, pc_tables, table.pc_tables_size, table.pc_tables_offset);
	if (r < 0)
		return r;

	frames->pc_quantum = table.pc_quantum;
	r = go_table_visit(&table, add_function,
			   &(struct loader){ frames, &table, layout, pc_tables });
	return r < 0 ? r : range_index_seal(&frames->functions);
}

static struct frame_rule rule_for_size(const struct architecture *arch, int64_t size)
{
	struct frame_rule rule = { .kind = FRAME_FROM_SP, .linked = size > 0 };
	bool fits;

	if (arch->link_register)
		fits = frame_rule_set_offsets(&rule, size, size ? -size - STACK_WORD : 0, -size);
	else
		fits = frame_rule_set_offsets(&rule, size + STACK_WORD, size ? -2 * STACK_WORD : 0,
					      -STACK_WORD);
	return fits && size >= 0 ? rule : (struct frame_rule){ .kind = FRAME_UNKNOWN };
}

bool go_frames_find(const struct go_frames *frames, const struct architecture *arch,
		    uint32_t position, bool is_call, struct frame_rule *ret)
{
	/* Preemption fakes a call from any instruction, so go by the one that comes next. */
	uint32_t next = position + is_call;
	const struct range *function = range_index_find(&frames->functions, next);
	if (!function)
		return false;

	struct pcsp_reader reader = {
		.code = cursor_over(frames->sizes.data + function->value,
				    frames->sizes.size - function->value),
	};
	enum role role = cursor_u8(&reader.code);
	uint32_t distance = (next - function->start) / frames->pc_quantum;
	while (reader.run_end <= distance && pcsp_next(&reader))
		continue;
	int64_t size = reader.size_change - 1;

	if (role == ROLE_OUTERMOST)
		*ret = (struct frame_rule){ .kind = FRAME_OUTERMOST };
	else if (role == ROLE_ORDINARY || (role == ROLE_STACK_SWITCH && distance <= 1))
		*ret = rule_for_size(arch, size);
	else if (role == ROLE_STACK_SWITCH && (size > 0 || is_call))
		*ret = (struct frame_rule){ FRAME_STACK_SWITCH, .inferred = true, .linked = true };
	else
		*ret = (struct frame_rule){ .kind = FRAME_UNKNOWN };
	return true;
}

size_t go_frames_size_bytes(const struct go_frames *frames)
{
	return frames->sizes.capacity + range_index_size_bytes(&frames->functions);
}

void go_frames_done(struct go_frames *frames)
{
	range_index_done(&frames->functions);
	buffer_done(&frames->sizes);
}
