/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* bpf_functions.h: the BPF code that is loaded now. Records tell only of what is loaded later. */
#pragma once

#include <stdint.h>

struct bpf_function {
	uint64_t start;
	uint64_t tag; /* a hash of its instructions */
	uint32_t length;
	char name[512]; /* from the program's BTF, or else the program's; it may be empty */
};

typedef void bpf_function_visitor(void *context, const struct bpf_function *function);

/* Finds none without CAP_SYS_ADMIN, or where the kernel's addresses are hidden. */
void bpf_functions_visit(bpf_function_visitor *visit, void *context);
