/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * go_frames.h: the frame sizes that a Go program keeps for its own runtime. Zero is an empty set.
 *
 * They hold at every instruction. Frame pointers would skip the caller of a small leaf function.
 */
#pragma once

#include "base/buffer.h"
#include "unwind/code_layout.h"
#include "unwind/frame_rule.h"
#include "unwind/range_index.h"

struct architecture;
struct elf_file;

struct go_frames {
	struct range_index functions; /* to offsets into sizes */
	struct buffer sizes; /* for each function a byte for its role, then its "pcsp" table */
	uint8_t pc_quantum;
};

/* Leaves it empty for a file that is not Go's. */
int go_frames_load(struct go_frames *frames, const struct elf_file *elf,
		   const struct code_layout *layout);
/* position is in the instruction that was sampled, or in the call. False if it is not Go code. */
bool go_frames_find(const struct go_frames *frames, const struct architecture *arch,
		    uint32_t position, bool is_call, struct frame_rule *ret);
size_t go_frames_size_bytes(const struct go_frames *frames);
void go_frames_done(struct go_frames *frames);
