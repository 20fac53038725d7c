//go:build !js

package catalog

import (
	"sync/atomic"

	"github.com/satchel/satchel/internal/store/diskfs"
)

const (
	// trimAbove is the size of file below which there is too little to gain.
	trimAbove = 32 << 20

	// trimEvery reads bring in a few megabytes: Linux maps 64 kB around each page that is read.
	trimEvery = 64
)

// residency keeps the readers' mapping of a large file nearly empty during a commit. bbolt then
// has a mapping of its own, and a page that is in both counts twice towards the process's memory.
type residency struct {
	limited atomic.Bool
	reads   atomic.Uint32
}

func (r *residency) limit(view *snapshot) (end func()) {
	if len(view.mapping) > trimAbove {
		diskfs.Trim(view.mapping)
		r.limited.Store(true)
	}
	return func() { r.limited.Store(false) }
}

func (r *residency) countRead(view *snapshot) {
	if r.limited.Load() && r.reads.Add(1)%trimEvery == 0 {
		diskfs.Trim(view.mapping)
	}
}
