/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * segment_info.h: what perfkeep knows of a file and perf.data has no place for. It is stored as
 * JSON in a feature section of our own: once when the file is created, and in full when it is
 * sealed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/build_id.h"

#define SEGMENT_INFO_VERSION 1

struct error;

#define GAP_CAUSE_PAUSED "paused"

/* A time in which samples were not taken or not kept. Times are since the epoch. */
struct segment_gap {
	uint64_t start_ns, end_ns;
	char cause[128];
};

/* Zero-initialise it. */
struct segment_info {
	char boot_id[37];
	struct build_id kallsyms_id; /* the archive's entry with this boot's kallsyms, if any */
	uint64_t start_ns; /* since the epoch */
	struct segment_gap *gaps; /* since the session's previous segment was sealed */
	size_t n_gaps, gaps_capacity;

	bool sealed; /* the rest is known only then */
	bool recovered; /* sealed after a crash or a failed write, and not by its recorder */
	bool paused; /* a pause sealed it; the next segment has the gap, once there is one */
	uint64_t end_ns;
	uint64_t samples, lost;
	uint64_t raw_bytes; /* of the records before compression */
	uint64_t data_hash; /* XXH3 of the data section as it is stored */
	struct build_id *build_ids; /* the archive's entries that name its frames */
	size_t n_build_ids, build_ids_capacity;
};

/* Lengthens the last gap instead if it has the same cause and ends where this one starts. */
int segment_info_add_gap(struct segment_info *info, const struct segment_gap *gap);
/* Repeats are dropped when the info is encoded. */
int segment_info_add_build_id(struct segment_info *info, const struct build_id *id);

/* Appends the section's body to out. Sorts the build ids. */
void segment_info_encode(struct segment_info *info, struct buffer *out);
/* The caller releases *ret with segment_info_done(). */
int segment_info_decode(const void *body, size_t size, struct segment_info *ret, struct error *err);
void segment_info_done(struct segment_info *info);
