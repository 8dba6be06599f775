/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/code_scan.h"

#include "base/macros.h"
#include "unwind/architecture.h"

enum {
	MAX_INSTRUCTIONS = 4096,
	MAX_OPEN_PATHS = 48,
	MAX_TARGETS = 192
};

/* An address on the stack, from a register as it was where the scan began. */
struct place {
	enum {
		NOWHERE,
		FROM_SP,
		FROM_FP
	} base;
	int64_t offset;
};

/* Where the caller's value of a register can be found, where the scan began. */
struct origin {
	struct place slot; /* NOWHERE: in the register itself */
	bool lost; /* nowhere at all */
};

struct tracked_register {
	struct origin now;
	struct origin stored; /* what the path itself saved, and will load again */
	bool is_stored;
};

struct path {
	size_t offset;
	struct place sp, fp;
	struct place last_store;
	struct place call; /* the stack pointer at the first call */
	struct tracked_register saved_fp, saved_ra;
	struct place stored_fp; /* the value that belongs to saved_fp.stored */
};

struct scan {
	const struct architecture *arch;
	const uint8_t *code;
	size_t size;
	unsigned instruction_count;
	bool calls_in_frame; /* a call is made with the frame pointer as it is now */
	struct path open[MAX_OPEN_PATHS];
	size_t open_count;
	size_t targets[MAX_TARGETS];
	size_t target_count;
};

static struct place place_plus(struct place place, int64_t offset)
{
	return (struct place){ place.base, place.offset + offset };
}

static bool place_equal(struct place a, struct place b)
{
	return a.base == b.base && a.offset == b.offset;
}

static void track(struct tracked_register *reg, enum instruction_transfer transfer,
		  struct place slot)
{
	if (transfer == TRANSFER_STORE)
		reg->stored = reg->now;
	else
		reg->now = reg->is_stored ? reg->stored :
					    (struct origin){ slot, slot.base == NOWHERE };
	reg->is_stored = transfer == TRANSFER_STORE;
}

static void path_move_fp(struct path *path, const struct instruction *i)
{
	if (i->transfer == TRANSFER_STORE)
		path->stored_fp = path->fp;
	else
		path->fp =
			path->saved_fp.is_stored ? path->stored_fp : (struct place){ NOWHERE, 0 };
	track(&path->saved_fp, i->transfer, place_plus(path->sp, i->fp_offset));
}

static void path_execute(struct path *path, const struct instruction *i)
{
	if (i->sp_lost)
		path->sp.base = NOWHERE;
	if (i->sp_from_fp)
		path->sp = path->fp;
	if (i->moves_fp)
		path_move_fp(path, i);
	if (i->moves_ra)
		track(&path->saved_ra, i->transfer, place_plus(path->sp, i->ra_offset));
	path->sp.offset += i->sp_change;
	if (i->transfer == TRANSFER_STORE)
		path->last_store = path->sp;
	if (i->fp_from_sp)
		path->fp = place_plus(path->sp, i->fp_offset);
	path->offset += i->length;
}

static void scan_call(struct scan *scan, struct path *path)
{
	scan->calls_in_frame |= place_equal(path->fp, (struct place){ FROM_FP, 0 });
	if (path->call.base == NOWHERE)
		path->call = path->sp;
	path->saved_ra.now.lost = true;
}

/* Gives the slot's distance from the CFA, which is zero for a value still in its register. */
static bool origin_offset(struct origin origin, struct place cfa, int64_t *ret)
{
	*ret = origin.slot.base == NOWHERE ? 0 : origin.slot.offset - cfa.offset;
	return !origin.lost && (origin.slot.base == NOWHERE || origin.slot.base == cfa.base);
}

/* The rule that a path has shown by returning. */
static bool path_finish(const struct path *path, const struct architecture *arch,
			struct frame_rule *ret)
{
	struct place cfa = path->sp;
	struct origin ra = path->saved_ra.now;
	int64_t fp_offset, ra_offset;

	if (!arch->link_register) {
		ra = (struct origin){ path->sp, .lost = place_equal(path->sp, path->last_store) };
		cfa.offset += STACK_WORD;
	}
	/*
	 * Calls are made from aligned stacks. A path that breaks this went past a call that never
	 * returns, and into the next function.
	 */
	if (path->call.base == cfa.base && (cfa.offset - path->call.offset) % STACK_ALIGNMENT)
		return false;
	if (cfa.base == NOWHERE || cfa.offset < 0 ||
	    !origin_offset(path->saved_fp.now, cfa, &fp_offset) ||
	    !origin_offset(ra, cfa, &ra_offset))
		return false;

	*ret = (struct frame_rule){
		.kind = cfa.base == FROM_SP ? FRAME_FROM_SP : FRAME_FROM_FP,
		.inferred = true,
	};
	return frame_rule_set_offsets(ret, cfa.offset, fp_offset, ra_offset);
}

/* False if the target has been tried before. */
static bool scan_visit(struct scan *scan, size_t target)
{
	for (size_t i = 0; i < scan->target_count; i++)
		if (scan->targets[i] == target)
			return false;
	if (scan->target_count == MAX_TARGETS)
		return false;
	scan->targets[scan->target_count++] = target;
	return true;
}

static void scan_fork(struct scan *scan, const struct path *path, size_t target)
{
	if (target < scan->size && scan->open_count < MAX_OPEN_PATHS && scan_visit(scan, target)) {
		scan->open[scan->open_count] = *path;
		scan->open[scan->open_count++].offset = target;
	}
}

static bool scan_follow(struct scan *scan, struct path path, struct frame_rule *ret)
{
	while (path.offset < scan->size && scan->instruction_count++ < MAX_INSTRUCTIONS) {
		struct instruction i = scan->arch->decode(scan->code, scan->size, path.offset);

		path_execute(&path, &i);
		if (i.flow == FLOW_STOP)
			return false;

		size_t target = path.offset + i.target;
		bool tail_call = i.flow == FLOW_JUMP && target >= scan->size;
		if (i.flow == FLOW_RETURN || tail_call)
			return path_finish(&path, scan->arch, ret);
		if (i.flow == FLOW_CALL)
			scan_call(scan, &path);
		if (i.flow == FLOW_BRANCH || i.flow == FLOW_JUMP)
			scan_fork(scan, &path, target);
		if (i.flow == FLOW_JUMP)
			return false;
	}
	return false;
}

struct frame_rule code_scan(const struct architecture *arch, const uint8_t *code, size_t size,
			    size_t offset, bool after_call)
{
	struct path first = { .offset = offset, .sp = { FROM_SP, 0 }, .fp = { FROM_FP, 0 } };
	struct frame_rule rule;
	struct scan scan; /* its arrays are too large to clear */

	scan.arch = arch;
	scan.code = code;
	scan.size = size;
	scan.calls_in_frame = false;
	scan.instruction_count = scan.open_count = scan.target_count = 0;

	if (after_call)
		scan_call(&scan, &first);
	scan_fork(&scan, &first, offset);
	while (scan.open_count)
		if (scan_follow(&scan, scan.open[--scan.open_count], &rule))
			return rule;
	return scan.calls_in_frame ? FRAME_POINTER_RULE :
				     (struct frame_rule){ .kind = FRAME_UNKNOWN };
}
