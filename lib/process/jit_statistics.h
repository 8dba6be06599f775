/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* jit_statistics.h: what kept JIT frames from getting names. */
#pragma once

#include <stdint.h>

struct jit_statistics {
	uint64_t unnamed_frames; /* sampled as their address changed hands, or past a limit */
	uint64_t dropped_lines; /* of maps too large to hold */
	uint64_t refused_maps; /* a link, another user's file, or one process too many */
	uint64_t failed_writes;
};
