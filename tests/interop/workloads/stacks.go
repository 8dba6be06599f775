// SPDX-License-Identifier: LGPL-2.1-or-later

// Calls a frameless leaf and allocates for a moment. With STAY set, it says "ready" and spins.
package main

import (
	"os"
	"time"
)

var kept [][]byte

//go:noinline
func leaf(n int) int {
	for i := 0; i < 20; i++ {
		n = n*31 + i
	}
	return n
}

//go:noinline
func middle(n int) int {
	return leaf(n) + 1
}

//go:noinline
func stay() {
	for {
	}
}

//go:noinline
func outer() {
	if os.Getenv("STAY") != "" {
		os.Stdout.WriteString("ready\n")
		stay()
	}
	for i := 0; i < 20000000; i++ {
		if middle(i)%64 == 0 {
			kept = append(kept[:len(kept)%1000], make([]byte, 512))
			time.Now()
		}
	}
}

func main() {
	outer()
}
