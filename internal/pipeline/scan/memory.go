package scan

import (
	"context"
	"runtime/debug"

	"golang.org/x/sync/semaphore"
)

// memoryBudget bounds what the files that are read or scaled at one time may take together,
// however many cores there are. A file that needs more has the budget to itself.
const memoryBudget = 512 << 20

var memory = semaphore.NewWeighted(memoryBudget)

// reserveMemory waits until that many bytes of the budget are free.
func reserveMemory(size int64) (release func()) {
	size = min(size, memoryBudget)
	_ = memory.Acquire(context.Background(), size) // it fails only when its context ends
	return func() {
		if size > memoryBudget/4 {
			debug.FreeOSMemory() // by itself the collector would wait until the heap has doubled
		}
		memory.Release(size)
	}
}
