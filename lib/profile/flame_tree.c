/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "profile/flame_tree.h"

#include <errno.h>

#include "base/array.h"

#define THRESHOLD_STEPS 8

/* Rare entries of one column that wait to add up to the threshold. */
struct carry {
	struct amount amount;
	const struct profile_key *last;
};

struct builder {
	struct flame_tree *tree;
	const struct profile *profile;
	uint32_t *frame_labels; /* plus one; 0 until a frame is met */
	uint32_t *stack_nodes; /* plus one: where the stack ended when it was last added */
	const char **stack_processes; /* and under which process */
};

static int add_label(struct flame_tree *tree, struct flame_label label, uint32_t *ret)
{
	struct interned *item = interner_add(&tree->labels, &label, sizeof(label));

	if (!item)
		return -ENOMEM;
	*ret = item->index + 1;
	return 0;
}

static struct flame_label label_of(const struct frame *frame)
{
	struct flame_label label = { frame->function, frame_library(frame), FLAME_USER };

	if (frame->inlined_into)
		label.kind = FLAME_INLINED;
	else if (!frame->named)
		label.kind = FLAME_UNNAMED;
	else if (frame_is_kernel(frame))
		label.kind = FLAME_KERNEL;
	return label;
}

static int descend(struct flame_tree *tree, uint32_t *node, uint32_t label)
{
	const struct flame_node child = { *node, label - 1 };
	struct interned *item = interner_add(&tree->nodes, &child, sizeof(child));

	if (!item)
		return -ENOMEM;
	*node = item->index + 1;
	return tree->nodes.count > FLAME_MAX_NODES ? -E2BIG : 0;
}

static int add_path(struct builder *builder, const struct profile_key *key, uint32_t *node)
{
	struct flame_tree *tree = builder->tree;
	struct stack stack = profile_stack(key);
	uint32_t process;
	int r = add_label(tree, (struct flame_label){ key->process, "", FLAME_PROCESS }, &process);

	*node = 0;
	r = r ?: descend(tree, node, process);
	while (r == 0 && stack.depth-- > 0) {
		uint32_t frame = stack.frames[stack.depth], *label = &builder->frame_labels[frame];

		if (*label == 0)
			r = add_label(tree,
				      label_of(frame_table_get(builder->profile->frames, frame)),
				      label);
		r = r ?: descend(tree, node, *label);
	}
	return r;
}

static int add_cell(struct builder *builder, const struct profile_key *key, uint32_t column,
		    struct amount amount)
{
	struct flame_tree *tree = builder->tree;
	uint32_t *node = &builder->stack_nodes[key->stack->index];
	const char **process = &builder->stack_processes[key->stack->index];
	int r = array_reserve(tree->cells, tree->cells_capacity, tree->n_cells + 1);

	if (r == 0 && *process != key->process)
		r = add_path(builder, key, node);
	*process = key->process;
	if (r == 0)
		tree->cells[tree->n_cells++] = (struct flame_cell){ *node - 1, column, amount };
	return r;
}

/* The period below which entries must be pooled for about max_cells to remain. */
static uint64_t find_threshold(const struct profile *profile, size_t max_cells)
{
	uint64_t threshold = profile->total.period / max_cells + 1;

	if (profile_count(profile) <= max_cells)
		return 0;
	for (int step = 0; step < THRESHOLD_STEPS; step++) {
		uint64_t pooled = 0, n_large = 0;

		for (size_t i = 0; i < profile_count(profile); i++) {
			uint64_t period = profile_amount(profile, i).period;

			n_large += period >= threshold;
			pooled += period < threshold ? period : 0;
		}
		if (n_large >= max_cells)
			break;
		threshold = pooled / (max_cells - n_large) + 1;
	}
	return threshold;
}

static int add_entries(struct builder *builder, uint32_t first_column, size_t max_cells)
{
	const struct profile *profile = builder->profile;
	uint64_t first_slot = profile->slot_ns ? profile->sampled.start_ns / profile->slot_ns : 0;
	uint64_t threshold = find_threshold(profile, max_cells);
	struct carry carries[PROFILE_MAX_SLOTS + 2] = {};
	int r = 0;

	builder->tree->thinned |= threshold > 0;
	for (size_t i = 0; r == 0 && i < profile_count(profile); i++) {
		const struct profile_key *key = profile_key(profile, i);
		struct amount amount = profile_amount(profile, i);
		size_t slot = key->slot - first_slot;

		if (amount.period < threshold) {
			amount_add(&carries[slot].amount, amount);
			carries[slot].last = key;
			if (carries[slot].amount.period < threshold)
				continue;
			amount = carries[slot].amount;
			carries[slot] = (struct carry){};
		}
		r = add_cell(builder, key, first_column + slot, amount);
	}
	for (size_t slot = 0; r == 0 && slot < ARRAY_SIZE(carries); slot++)
		if (carries[slot].last)
			r = add_cell(builder, carries[slot].last, first_column + slot,
				     carries[slot].amount);
	return r;
}

static int add_profile(struct flame_tree *tree, const struct profile *profile, uint32_t column,
		       size_t max_cells)
{
	_cleanup_free_ uint32_t *labels = calloc(profile->frames->frames.count, sizeof(*labels));
	_cleanup_free_ uint32_t *nodes = calloc(profile->stacks.count, sizeof(*nodes));
	_cleanup_free_ const char **processes = calloc(profile->stacks.count, sizeof(*processes));

	if (!labels || !nodes || !processes)
		return -ENOMEM;
	return add_entries(&(struct builder){ tree, profile, labels, nodes, processes }, column,
			   max_cells);
}

int flame_tree_build(struct flame_tree *tree, const struct profile *const *profiles,
		     size_t n_profiles)
{
	int r = -E2BIG;

	for (size_t max_cells = FLAME_MAX_CELLS; r == -E2BIG && max_cells > 1; max_cells /= 2) {
		flame_tree_done(tree);
		r = 0;
		for (size_t i = 0; r == 0 && i < n_profiles; i++)
			r = add_profile(tree, profiles[i], i, max_cells / n_profiles);
	}
	return r < 0 ? -ENOMEM : 0;
}

void flame_tree_done(struct flame_tree *tree)
{
	interner_done(&tree->labels);
	interner_done(&tree->nodes);
	free(tree->cells);
	*tree = (struct flame_tree){};
}
