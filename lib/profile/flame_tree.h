/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* flame_tree.h: profiles as a tree of calls that is small enough for a web page. */
#pragma once

#include "profile/profile.h"

/* Past either limit, rare stacks are thinned out: each that is kept stands for its like. */
#define FLAME_MAX_CELLS 200000
#define FLAME_MAX_NODES 1000000

enum flame_kind {
	FLAME_PROCESS,
	FLAME_USER,
	FLAME_KERNEL,
	FLAME_INLINED,
	FLAME_UNNAMED,
};

struct flame_label {
	const char *name, *library;
	uintptr_t kind; /* an enum flame_kind, wide enough to leave no padding in a key */
};

struct flame_node {
	uint32_t parent; /* its index plus one, or 0 for a process */
	uint32_t label;
};

/* The samples of one stack in one column: a slot of time, or the side of a comparison. */
struct flame_cell {
	uint32_t node, column;
	struct amount amount;
};

/* Zero-initialise it. */
struct flame_tree {
	struct interner labels, nodes; /* a node comes after its parent */
	struct flame_cell *cells;
	size_t n_cells, cells_capacity;
	bool thinned; /* the sums of the columns are still exact */
};

/*
 * The profiles share a frame table, and keep stacks and process names. One profile has its slots
 * as columns, counted from that of its first sample; two have a column each. -ENOMEM.
 */
int flame_tree_build(struct flame_tree *tree, const struct profile *const *profiles,
		     size_t n_profiles);
void flame_tree_done(struct flame_tree *tree);
