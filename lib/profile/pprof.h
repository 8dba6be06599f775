/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* pprof.h: a profile in pprof's format. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

#define PPROF_DETAILS \
	(PROFILE_STACK | PROFILE_HOST | PROFILE_THREAD_NAME | PROFILE_PID | PROFILE_CGROUP)

/*
 * Appends the gzipped profile to out. Whatever details the profile keeps become labels. Ids run
 * from 1 without holes, as Parca demands. time is zero if it is not known. -ENOMEM.
 */
int pprof_encode(const struct profile *profile, struct time_range time, struct buffer *out);

/* The same step by step, for samples that are in no struct profile. */
struct pprof_encoder;

struct pprof_header {
	const char *type, *unit; /* of the periods */
	uint64_t period;
	struct time_range time;
};

/* Borrows the frames, which must not grow meanwhile. NULL when out of memory. */
struct pprof_encoder *pprof_begin(const struct frame_table *frames, unsigned details,
				  const struct pprof_header *header);
void pprof_add(struct pprof_encoder *encoder, const struct profile_key *key, struct amount amount);
/* Frees the encoder. */
int pprof_end(struct pprof_encoder *encoder, struct buffer *out);
