/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * code_sweep.h: a rule for a call in a function that has none and never returns.
 *
 * There is no epilogue for code_scan() to find, and no table says where the function starts. So
 * this reads the code that comes before the call, in order, and keeps the last prologue that it
 * saw.
 */
#pragma once

#include <stddef.h>

#include "unwind/frame_rule.h"

struct architecture;

/* The call ends at code + size. FRAME_UNKNOWN unless a prologue accounts for it. */
struct frame_rule code_sweep(const struct architecture *arch, const uint8_t *code, size_t size);
