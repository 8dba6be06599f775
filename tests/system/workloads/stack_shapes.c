/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Burns a little CPU time under one shape of stack.
 *
 * usage: stack_shapes SHAPE [SIZE]     With STAY set, it says "ready" and spins until it is killed.
 *                                      BURN_MS says for how long it spins otherwise.
 */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

/* "used" keeps the compiler from cloning it under another name. */
#define FUNCTION static __attribute__((noinline, used))
/* Keeps the memory alive, and the call before it from becoming a jump. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static long size, budget_ms;

static int has_time(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return used.tv_sec * 1000 + used.tv_nsec / 1000000 < budget_ms;
}

FUNCTION void spin(void)
{
	for (int i = 0; i < 1000000; i++)
		KEEP(i);
}

FUNCTION void stay(void)
{
	static volatile int forever = 1;

	while (forever)
		continue;
}

FUNCTION void burn(void)
{
	if (getenv("STAY") && write(STDOUT_FILENO, "ready\n", 6) > 0)
		stay();
	do
		spin();
	while (has_time());
}

FUNCTION int compare(const void *a, const void *b)
{
	burn();
	return a < b;
}

FUNCTION void shape_callback(void)
{
	int numbers[2] = {};

	qsort(numbers, 2, sizeof(*numbers), compare);
}

FUNCTION void shape_brief(void)
{
	budget_ms = 20;
	burn();
	KEEP(0);
}

FUNCTION void shape_vdso(void)
{
	struct timespec now;

	while (has_time())
		for (int i = 0; i < 10000; i++)
			clock_gettime(CLOCK_MONOTONIC, &now);
}

FUNCTION void handler(int number)
{
	burn();
	KEEP(number);
}

FUNCTION void shape_signal(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	KEEP(0);
}

static void use_other_stack(void)
{
	static char other_stack[1 << 17];

	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
}

FUNCTION void shape_altstack(void)
{
	use_other_stack();
	shape_signal();
	KEEP(0);
}

static void (*volatile twins_work)(void);

/* The signal frames of the two are alike. Only what the handler calls shows whose turn it is. */
#define TWIN(name)                        \
	FUNCTION void name##_work(void)   \
	{                                 \
		burn();                   \
		KEEP(#name);              \
	}                                 \
	FUNCTION void name(void)          \
	{                                 \
		twins_work = name##_work; \
		raise(SIGUSR1);           \
		KEEP(0);                  \
	}

TWIN(left)
TWIN(right)

FUNCTION void twins_handler(int number)
{
	twins_work();
	KEEP(number);
}

FUNCTION void shape_twins(void)
{
	const struct sigaction action = { .sa_handler = twins_handler, .sa_flags = SA_ONSTACK };
	long turn_ms = budget_ms;

	use_other_stack();
	sigaction(SIGUSR1, &action, NULL);
	for (int turn = 0; turn < size; turn++, budget_ms += turn_ms)
		(turn % 2 ? right : left)();
}

/* Fills its frame with return addresses that a careless unwinder would believe. */
FUNCTION void shape_array(void)
{
	void **words = alloca(size + 1);

	for (size_t i = 0; i < size / sizeof(*words); i++)
		words[i] = __builtin_return_address(0);
	KEEP(words);
	burn();
	KEEP(words);
}

FUNCTION void shape_unwritten(void)
{
	char *bytes = alloca(size);

	KEEP(bytes);
	burn();
	KEEP(bytes);
}

FUNCTION void shape_recursion(void)
{
	if (--size)
		shape_recursion();
	else
		burn();
	KEEP(0);
}

FUNCTION void coroutine(void)
{
	burn();
	KEEP(0);
}

FUNCTION void shape_context(void)
{
	static char other_stack[1 << 17];
	ucontext_t here, there;

	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	there.uc_link = &here;
	makecontext(&there, coroutine, 0);
	swapcontext(&here, &there);
}

FUNCTION void *thread(void *argument)
{
	burn();
	return argument;
}

FUNCTION void shape_thread(void)
{
	pthread_t other;

	pthread_create(&other, NULL, thread, NULL);
	pthread_join(other, NULL);
}

FUNCTION void shape_jit(void)
{
#ifdef __x86_64__
	/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
	/* stp x29, x30, [sp, #-16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], #16; ret */
	static const unsigned code[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd,
					 0xd65f03c0 };
#endif
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(burn);
	KEEP(0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} shapes[] = {
		{ "altstack", shape_altstack },	  { "array", shape_array },
		{ "brief", shape_brief },	  { "callback", shape_callback },
		{ "context", shape_context },	  { "jit", shape_jit },
		{ "recursion", shape_recursion }, { "signal", shape_signal },
		{ "thread", shape_thread },	  { "vdso", shape_vdso },
		{ "unwritten", shape_unwritten }, { "twins", shape_twins },
	};

	budget_ms = atol(getenv("BURN_MS") ?: "100");
	size = argc > 2 ? atol(argv[2]) : 0;
	for (size_t i = 0; argc > 1 && i < sizeof(shapes) / sizeof(*shapes); i++) {
		if (strcmp(argv[1], shapes[i].name) == 0) {
			shapes[i].run();
			return 0;
		}
	}
	return 2;
}
