/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* capabilities.h: the calling thread's capabilities. Threads started later inherit them. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#define CAPABILITY_BIT(capability) (UINT64_C(1) << (capability))

bool capability_held(int capability);
/* Gives up all outside the mask for good: no exec() brings them back. */
int capabilities_keep_only(uint64_t mask);
