/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* verification.h: reads a whole segment, and checks it against its seal and the symbol archive. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct symbol_archive;

enum segment_health {
	SEGMENT_SOUND,
	SEGMENT_LIVE, /* sound as far as it goes */
	SEGMENT_LEFT_OPEN, /* the daemon will seal it */
	SEGMENT_DAMAGED,
	SEGMENT_GONE,
};

struct segment_verdict {
	enum segment_health health;
	uint64_t samples; /* that can be read */
	uint64_t size_bytes;
	uint64_t n_unnamed; /* builds that it needs and the archive lacks */
	struct error problem;
};

/* Without an archive, names are not looked for. */
struct segment_verdict segment_verify(const char *path, struct symbol_archive *archive);
