/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* flame_page.h: a flame graph as one HTML page that needs nothing else. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

/* Add PROFILE_TIME for a timeline, which only a page of one profile has. */
#define FLAME_PAGE_DETAILS (PROFILE_STACK | PROFILE_PROCESS_NAME)

struct flame_page {
	const char *title;
	size_t n_profiles; /* 1, or 2 for before and after */
	const struct profile *profiles[2];
	const struct coverage *coverages[2];
};

/* -ENOMEM; a failure to write shows in ferror(out). */
int flame_page_write(const struct flame_page *page, FILE *out);
