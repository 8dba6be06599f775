// SPDX-License-Identifier: LGPL-2.1-or-later
package main

func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

func main() {
	println(fibonacci(38))
}
