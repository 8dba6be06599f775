/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Spins for a moment under two callers. It needs no C library, so any x86 compiler can build it. */

void _start(void);

static void spin(void)
{
	for (volatile int i = 0; i < 100000000; i++)
		continue;
}

static void outer(void)
{
	spin();
}

void _start(void)
{
	outer();
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0)); /* exit(0) */
}
