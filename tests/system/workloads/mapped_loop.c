/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Spins in a copy of its own code in anonymous memory, named in a perf map. Prints its pid. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CODE_BYTES 256

static __attribute__((noinline, aligned(CODE_BYTES), no_stack_protector)) void spin(void)
{
	for (volatile int i = 0; i < 100000000; i++)
		;
}

int main(void)
{
	char *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char path[64];
	FILE *map;

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	map = fopen(path, "w");
	if (code == MAP_FAILED || !map)
		return 1;
	memcpy(code, (void *)spin, CODE_BYTES);
	__builtin___clear_cache(code, code + CODE_BYTES);
	fprintf(map, "%lx %x JS:*spin app.js:1\n", (unsigned long)code, CODE_BYTES);
	fclose(map);
	((void (*)(void))code)();
	printf("%d\n", getpid());
	return 0;
}
