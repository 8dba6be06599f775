/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "unwind/architecture.h"

#include <elf.h>

const struct architecture *architecture_of_elf(uint16_t machine)
{
	switch (machine) {
	case EM_X86_64:
		return &architecture_x86_64;
	case EM_AARCH64:
		return &architecture_arm64;
	default:
		return NULL;
	}
}

const struct architecture *architecture_of_host(void)
{
#if defined(__x86_64__) && defined(__LP64__)
	return &architecture_x86_64;
#elif defined(__AARCH64EL__) && defined(__LP64__)
	return &architecture_arm64;
#else
	return NULL;
#endif
}
