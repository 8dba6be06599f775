/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * usage: toy_jit append|rewrite|at-exit|silent MILLISECONDS NAME...
 *
 * For each NAME, puts a loop at one and the same address, describes it in a perf map, and runs it
 * with the thread called NAME. The mode says how the map is written. Waits for a line of input, or
 * its end, before it starts and before it exits. Leaves the map behind only if written at exit.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define CODE_BYTES 4096

extern char __start_template[], __stop_template[];

/* Compile it with frame pointers, which is what JIT code has. */
__attribute__((section("template"), used)) static void loop(void)
{
	for (volatile int i = 0; i < 100000; i++)
		;
}

static void describe(const char *path, const char *mode, const char *code, const char *name)
{
	FILE *map = fopen(path, mode);

	if (!map)
		exit(1);
	fprintf(map, "%lx %x %s\n", (unsigned long)code, CODE_BYTES, name);
	fclose(map);
}

static __attribute__((noinline, used)) void run_code(char *code, const char *name, clock_t length)
{
	prctl(PR_SET_NAME, name);
	for (clock_t start = clock(); clock() - start < length;)
		((void (*)(void))code)();
	prctl(PR_SET_NAME, "finished");
}

static void pause_at(const char *point)
{
	char line[16];

	puts(point);
	fflush(stdout);
	if (!fgets(line, sizeof(line), stdin))
		clearerr(stdin);
}

int main(int argc, char **argv)
{
	char *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	bool rewrites = strcmp(argv[1], "rewrite") == 0;
	bool as_it_goes = rewrites || strcmp(argv[1], "append") == 0;
	char path[32];

	if (code == MAP_FAILED)
		return 1;
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	memcpy(code, __start_template, (size_t)__stop_template - (size_t)__start_template);
	__builtin___clear_cache(code, code + CODE_BYTES);
	if (as_it_goes)
		describe(path, "w", code + CODE_BYTES, "never_run");
	pause_at("ready");

	for (int i = 3; i < argc; i++) {
		if (as_it_goes)
			describe(path, rewrites ? "w" : "a", code, argv[i]);
		run_code(code, argv[i], strtol(argv[2], NULL, 10) * CLOCKS_PER_SEC / 1000);
	}
	pause_at("done");
	if (as_it_goes)
		unlink(path);
	if (strcmp(argv[1], "at-exit") == 0)
		describe(path, "w", code, argv[argc - 1]);
	return 0;
}
