/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* build_id.h: the name of one build of a binary, as perf.data and the symbol archive hold it. */
#pragma once

#include <stdint.h>

#define BUILD_ID_MAX 20

struct build_id {
	uint8_t size; /* 0 when there is none */
	uint8_t bytes[BUILD_ID_MAX]; /* zero past size, so that memcmp() compares ids */
};

struct build_id_text {
	char text[2 * BUILD_ID_MAX + 1];
};

struct build_id_text build_id_format(const struct build_id *id);
int build_id_parse(const char *hex, struct build_id *ret);
