/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* context.h: which of the kernel's four execution contexts a sample was taken in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum context {
	CONTEXT_ANY, /* in a selection; from a walk, no verdict yet */
	CONTEXT_TASK,
	CONTEXT_SOFTIRQ,
	CONTEXT_HARDIRQ,
	CONTEXT_NMI,
	CONTEXT_UNKNOWN,
};

/* What a kernel function on the stack says of the code that it called. */
enum context_marker {
	MARKER_NONE,
	MARKER_SOFTIRQ,
	MARKER_HARDIRQ,
	MARKER_NMI,
	MARKER_IRQ_EXIT, /* the handler has finished, though its entry frames are still there */
	MARKER_UNNAMED, /* it could be any of these */
};

/* Zero-initialise it, then feed it the kernel's frames from the leaf outwards. */
struct context_walk {
	enum context verdict;
	bool left_interrupt;
};

const char *context_name(enum context context);
/* -EINVAL for what context_name() does not give. */
int context_parse(const char *name, enum context *ret);

/* From the common_flags of a tracepoint's data. */
enum context context_of_trace_flags(uint8_t flags);
enum context_marker context_marker_of(const char *kernel_function);
void context_walk_step(struct context_walk *walk, enum context_marker marker);
