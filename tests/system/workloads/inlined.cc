/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Spins in a function that is inlined into a C++ template, and in one named as Rust names them. */
#include <ctime>

static volatile unsigned sink;

static inline __attribute__((always_inline)) void stir()
{
	for (unsigned i = 0; i < 1000000; i++)
		sink = sink * 3 + i; /* the hot line */
}

namespace shop
{
template <typename Item> struct Till {
	__attribute__((noinline)) static void ring(Item)
	{
		stir();
	}
};
} // namespace shop

__attribute__((noinline)) void old_rust() __asm__("_ZN4shop5stock5count17h0123456789abcdefE");
__attribute__((noinline)) void new_rust() __asm__("_RNvNtCs1234_4shop5stock5order");

void old_rust()
{
	for (unsigned i = 0; i < 200000; i++)
		sink = sink * 5 + i;
}

void new_rust()
{
	for (unsigned i = 0; i < 200000; i++)
		sink = sink * 7 + i;
}

/* Its call is its last instruction, so the return address lies in whatever follows. */
[[noreturn]] __attribute__((noinline)) static void work_until_exit()
{
	while (clock() < CLOCKS_PER_SEC / 4) {
		shop::Till<int>::ring(1);
		old_rust();
		new_rust();
	}
	__builtin_exit(0);
}

extern "C" __attribute__((noinline)) void never_returns()
{
	work_until_exit();
}

extern "C" void never_called()
{
	sink = 0;
}

int main()
{
	never_returns();
}
