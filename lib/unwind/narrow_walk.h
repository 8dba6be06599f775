/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * narrow_walk.h: unwinder_walk() for a 32-bit process. Those are rare, so no rule is cached.
 *
 * An i386 stack is walked by .eh_frame. Where that does not reach the outermost frame, and on other
 * processors, the kernel's chain serves if it goes further.
 */
#pragma once

#include "unwind/unwinder.h"

/* host is the architecture of the machine's 64-bit processes, or NULL. */
enum unwind_result narrow_walk(const struct architecture *host, const struct unwind_input *input,
			       const struct unwind_space *space, uint64_t *frames,
			       size_t max_frames, size_t *ret_count);
