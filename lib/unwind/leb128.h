/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* leb128.h: integers of seven bits a byte, as DWARF and Go write them. */
#pragma once

#include "base/cursor.h"

static inline uint64_t leb128_read(struct cursor *c, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(c);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (likely(byte < 0x80)) {
			if (is_signed && byte & 0x40 && shift + 7 < 64)
				value |= UINT64_MAX << (shift + 7);
			return value;
		}
	}
	c->overrun = true;
	return 0;
}

static inline uint64_t cursor_uleb128(struct cursor *c)
{
	return leb128_read(c, false);
}

static inline int64_t cursor_sleb128(struct cursor *c)
{
	return (int64_t)leb128_read(c, true);
}
