/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * code_scan.h: a rule for code that has none, read from the code itself.
 *
 * Whatever a function does between here and its return undoes its frame. So the scan follows the
 * instructions to a return and adds up their effects on the stack.
 */
#pragma once

#include <stddef.h>

#include "unwind/frame_rule.h"

struct architecture;

/*
 * offset is where execution goes on. If no return can be reached from there, the result is
 * FRAME_UNKNOWN, or FRAME_RECORD where a function that keeps a frame pointer would have set it.
 */
struct frame_rule code_scan(const struct architecture *arch, const uint8_t *code, size_t size,
			    size_t offset, bool after_call);
