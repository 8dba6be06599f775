/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A slow socket filter whose functions have longer names than a program's own can be. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

static __noinline int a_function_that_the_filter_calls(int value)
{
	volatile int product = value;

	for (int i = 0; i < 2000; i++)
		product *= value;
	return product;
}

SEC("socket")
int a_filter_with_a_very_long_name(struct __sk_buff *packet)
{
	return a_function_that_the_filter_calls((int)packet->len) == 2;
}
