/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Says "ready" and spins in a destructor, while an exception passes through library templates. */
#include <algorithm>
#include <cstdio>
#include <functional>
#include <stdexcept>
#include <thread>
#include <vector>

static volatile bool forever = true;

struct guard {
	__attribute__((noinline)) ~guard()
	{
		std::puts("ready");
		std::fflush(stdout);
		while (forever)
			continue;
	}
};

int main()
{
	std::function<bool(int, int)> less = [](int, int) -> bool {
		guard held;
		throw std::runtime_error("unordered");
	};

	std::thread([&] {
		std::vector<int> numbers(100);

		try {
			std::sort(numbers.begin(), numbers.end(), less);
		} catch (const std::exception &) {
		}
	}).join();
}
