/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * bare_code.h: a copy of the code that has no unwind rules. Zero is an empty one.
 *
 * That is the C runtime's stubs, most linkers' PLTs, the dynamic loader's entry point, hand-written
 * assembly, and all of a library built without tables.
 */
#pragma once

#include "base/buffer.h"
#include "unwind/code_layout.h"
#include "unwind/frame_rule.h"
#include "unwind/range_index.h"

struct architecture;

struct bare_code {
	const struct architecture *arch;
	struct range_index stretches; /* to their offsets in bytes */
	struct buffer bytes;
	struct range entry; /* the program's first instructions, if they are here */
};

/* Copies what none of the count indexes covers. */
int bare_code_load(struct bare_code *code, const struct architecture *arch, int fd,
		   const struct code_layout *layout, const struct range_index *const *covered,
		   size_t count);
/* Notes the ELF header's entry point. */
void bare_code_set_entry(struct bare_code *code, uint32_t position);
/* position is in the instruction that was sampled, or in the call. False if it is not here. */
bool bare_code_find(const struct bare_code *code, uint32_t position, bool is_call,
		    struct frame_rule *ret);
size_t bare_code_size_bytes(const struct bare_code *code);
void bare_code_done(struct bare_code *code);
