/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * warm.h: brings memory into the CPU's caches.
 *
 * After a sleep the caches are cold, and a miss costs as much as reading 10 KB in order.
 */
#pragma once

#include "base/macros.h"

#define CACHE_LINE_BYTES 64

/* For memory that is about to be read all over. */
static inline void warm_now(const void *bytes, size_t size)
{
	for (size_t offset = 0; offset < size; offset += CACHE_LINE_BYTES)
		(void)((const volatile char *)bytes)[offset];
}

/* Does not wait, and so suits a few lines. They need not exist. */
static _always_inline_ void warm_soon(const void *bytes, size_t size)
{
	for (size_t offset = 0; offset < size; offset += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)bytes + offset);
}
