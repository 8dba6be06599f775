/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* scratch.h: runs a test in an empty working directory of its own. */
#pragma once

#include <ftw.h>
#include <string.h>

#include "base/cleanup.h"
#include "testing.h"

static inline int scratch_remove_one(const char *path, _unused_ const struct stat *st,
				     _unused_ int type, _unused_ struct FTW *walk)
{
	return remove(path);
}

static inline int scratch_remove(const char *path)
{
	return nftw(path, scratch_remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static inline int scratch_enter(void **state)
{
	*state = strdup("/tmp/perfkeep-test-XXXXXX");
	return *state && mkdtemp(*state) ? chdir(*state) : -1;
}

static inline int scratch_leave(void **state)
{
	_cleanup_free_ char *path = *state;

	return chdir("/") ?: scratch_remove(path);
}

#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)
