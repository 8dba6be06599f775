/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* macros.h: small expressions that C lacks. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* first, so that it cannot bring back its own MIN and MAX */

#define PICK_NUMBERED(n, a, b, before)                                     \
	({                                                                 \
		__typeof__(1 ? (a) : (b)) left_##n = (a), right_##n = (b); \
		left_##n before right_##n ? left_##n : right_##n;          \
	})
#define PICK(n, a, b, before) PICK_NUMBERED(n, a, b, before)

/* Unlike the C library's, these evaluate each argument once. */
#undef MIN
#undef MAX
#define MIN(a, b) PICK(__COUNTER__, a, b, <)
#define MAX(a, b) PICK(__COUNTER__, a, b, >)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define ALIGN_UP(value, step) (((value) + (step)-1) / (step) * (step))
/* -1, 0 or 1, as qsort() wants it. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define _printf_(format_index, first_index) \
	__attribute__((format(printf, format_index, first_index)))
#define _unused_ __attribute__((unused))
/* gcc drops the call to a function that only prefetches, unless it is inlined first. */
#define _always_inline_ inline __attribute__((always_inline))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
