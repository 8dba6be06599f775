// SPDX-License-Identifier: LGPL-2.1-or-later
public class Fibonacci {
	static int fibonacci(int n) {
		return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
	}

	public static void main(String[] arguments) {
		System.out.println(fibonacci(42));
	}
}
