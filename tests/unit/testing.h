/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* testing.h: cmocka with the headers that it needs, and seeded randomness. */
#pragma once

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/macros.h"

#define TEST(name) static void name(_unused_ void **state)

/* Fails with the error's message unless the call succeeds. */
#define assert_ok(call, err)                                      \
	do {                                                      \
		if ((call) < 0)                                   \
			fail_msg("%s: %s", #call, (err).message); \
	} while (0)

/* The same sequence on every run and machine. The seed must not be zero. */
static inline uint64_t random_next(uint64_t *seed)
{
	*seed ^= *seed << 13;
	*seed ^= *seed >> 7;
	*seed ^= *seed << 17;
	return *seed;
}

static inline uint64_t random_below(uint64_t *seed, uint64_t limit)
{
	return random_next(seed) % limit;
}
