/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "base/capabilities.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

static int exchange(long call, struct __user_cap_data_struct sets[static _LINUX_CAPABILITY_U32S_3])
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };

	return syscall(call, &header, sets) < 0 ? negative_errno() : 0;
}

bool capability_held(int capability)
{
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	return exchange(SYS_capget, sets) == 0 &&
	       sets[capability / 32].effective >> (capability % 32) & 1;
}

int capabilities_keep_only(uint64_t mask)
{
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
	int r = exchange(SYS_capget, sets);

	if (r < 0)
		return r;
	/* The ambient set shrinks with these. */
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++, mask >>= 32) {
		sets[i].effective &= mask;
		sets[i].permitted &= mask;
		sets[i].inheritable &= mask;
	}
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return negative_errno();
	return exchange(SYS_capset, sets);
}
