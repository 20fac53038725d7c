package derived

import "time"

// See costs.go. Here each read is a round trip to the browser's process, and memory never shrinks.
const (
	worthBase   = time.Millisecond
	worthPerKiB = 5 * time.Microsecond
	maxWaiting  = 32 << 20
	maxStored   = 128 << 20
)
