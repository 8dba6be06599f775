/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* bpf_call.h: bpf(), for which the C library has no wrapper. */
#pragma once

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"

/* Returns a negative errno on failure. All of the attr that the command leaves unused must be 0. */
static inline int bpf_call(enum bpf_cmd command, union bpf_attr *attr)
{
	int r = (int)syscall(SYS_bpf, command, attr, sizeof(*attr));

	return r < 0 ? negative_errno() : r;
}

/* For a command that takes one field. */
#define BPF_CALL_WITH(command, field, value)      \
	({                                        \
		union bpf_attr attr_;             \
		memset(&attr_, 0, sizeof(attr_)); \
		attr_.field = (value);            \
		bpf_call(command, &attr_);        \
	})
