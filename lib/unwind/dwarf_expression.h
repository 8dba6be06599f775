/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* dwarf_expression.h: the part of DWARF's stack machine that call frame rules use. */
#pragma once

#include "base/cursor.h"
#include "unwind/thread_state.h"

/* Starts with *initial on the machine's stack, unless that is NULL. */
enum read_result dwarf_expression_evaluate(struct cursor code, const struct registers *registers,
					   const struct stack_copy *stack, const uint64_t *initial,
					   uint64_t *ret);
