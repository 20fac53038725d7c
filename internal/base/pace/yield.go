//go:build !js

package pace

import "runtime"

// Slice is how many bytes to hash or decompress between calls of [Yield]: about
// a fifth of a millisecond of SHA-256.
const Slice = 256 << 10

// Yield lets a waiting goroutine run. Without it, the game could wait for the
// runtime's 10 ms preemption.
func Yield() { runtime.Gosched() }

// EndTask does nothing, since only a browser has tasks.
func EndTask() {}
