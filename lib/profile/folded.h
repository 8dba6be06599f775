/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* folded.h: a profile as lines of "process;outer;...;leaf COUNT", which flame graph tools read. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

#define FOLDED_DETAILS (PROFILE_STACK | PROFILE_THREAD_NAME)

/*
 * Each line counts samples, or with by_period the sum of their periods. Names are escaped as by
 * text_printable(), with ':' for ';'. -ENOMEM; a failure to write shows in ferror(out).
 */
int folded_write(const struct profile *profile, bool by_period, FILE *out);
