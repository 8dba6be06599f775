/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* tally.h: what became of a recording's samples. */
#pragma once

#include <stdint.h>

struct tally {
	uint64_t samples; /* stored */
	uint64_t lost; /* in a full ring, or for want of a working disk */
	uint64_t unrecorded; /* of those lost, what no segment counts; known at the end */
	uint64_t withheld; /* by the kernel, with room in the ring; known at a pause or the end */
	uint64_t idle; /* left out: the CPU had nothing to do */
	uint64_t other_units; /* left out: not of the unit asked for */
	uint64_t thinned; /* left out to save CPU time: the others carry their weight */
	uint64_t throttled; /* times that the kernel held sampling back */
	uint64_t lost_sideband; /* records of forks and mappings, made up for from /proc */

	/* Of those stored. */
	uint64_t whole_stacks, cut_stacks;
	uint64_t unnamed; /* with a frame in a file that could not be read */

	uint64_t raw_bytes; /* before compression */
	uint64_t last_sample_ns; /* since the epoch */
};
