/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Spins in functions that have only rules, under callers that have only frame pointers. */

static __attribute__((noinline)) void spin(void)
{
	for (volatile int i = 0; i < 100000000; i++)
		continue;
}

static __attribute__((used)) void outer(void)
{
	spin();
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0)); /* exit(0) */
}

/* relay() calls itself a few times, and then outer(). */
__asm__(".globl _start\n"
	"_start: xor %ebp, %ebp; mov $5, %ecx; call relay\n"
	".type relay, @function\n"
	"relay: push %ebp; mov %esp, %ebp; dec %ecx; jz 1f; call relay\n"
	"1: call outer; hlt\n"
	".size relay, . - relay");
