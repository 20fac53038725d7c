package playercmd

import (
	"os"
	"runtime"
	"runtime/debug"
)

// saveMemory has the garbage collector run sooner, until restore is called. A prefetch spends
// its time waiting for the network, and by default Go lets the heap grow to twice what is in use.
func saveMemory() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	// This keeps a small heap from being collected all the time. It is never touched, so it takes no memory.
	ballast := make([]byte, 24<<20)
	old := debug.SetGCPercent(12)
	return func() {
		debug.SetGCPercent(old)
		runtime.KeepAlive(ballast)
	}
}
