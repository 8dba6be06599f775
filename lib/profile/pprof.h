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
