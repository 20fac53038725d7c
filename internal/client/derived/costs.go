//go:build !js

package derived

import "time"

const (
	// A result is kept if making it took worthBase, plus worthPerKiB of its size. That is about
	// twice what reading it takes.
	worthBase   = 20 * time.Microsecond
	worthPerKiB = 700 * time.Nanosecond

	// maxWaiting bounds the memory of results that wait to be written. From half of it on they no
	// longer wait for quiet, only for an idle worker.
	maxWaiting = 256 << 20

	// maxStored bounds all the results in a cache. It is a dozen large levels.
	maxStored = 512 << 20
)
