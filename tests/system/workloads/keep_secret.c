/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Spins with its first argument all over its stack, and in the frame pointer's chain. */
#include <stdint.h>
#include <string.h>
#include <time.h>

static __attribute__((noinline, used)) void spin(const uint64_t *words)
{
	/* What the kernel takes for a frame pointer leads it to the secret. */
	const uint64_t false_frame[] = { 0, words[0] };

#ifdef __x86_64__
	__asm__ volatile("mov %%rbp, %%r8; mov %0, %%rbp; mov $1000000, %%ecx\n"
			 "1: dec %%ecx; jnz 1b; mov %%r8, %%rbp"
			 :
			 : "d"(false_frame)
			 : "rcx", "r8", "memory");
#else
	for (int i = 0; i < 1000000; i++)
		__asm__ volatile("" : : "r"(false_frame) : "memory");
#endif
}

int main(int argc, char **argv)
{
	const char *secret = strchr(argv[argc - 1], '=') + 1;
	uint64_t words[512];

	for (size_t i = 0; i < sizeof(words); i++)
		((char *)words)[i] = secret[i % strlen(secret)];
	while (clock() < CLOCKS_PER_SEC / 10)
		spin(words);
	return 0;
}
