//go:build !js

package cache

import (
	"crypto/sha256"
	"hash"
	"sync"

	"github.com/satchel/satchel/internal/base/pace"
)

const (
	overlapAfter = 8 << 20 // shorter drafts have too little to gain
	overlapSize  = 1 << 20
)

// A draftHash is a SHA-256 that, for long content, runs beside the writer. On
// a fast link hashing takes as long as receiving and writing together.
type draftHash struct {
	sha              hash.Hash
	direct           int // bytes hashed without overlap
	filling, hashing []byte
	busy             sync.WaitGroup
}

func newDraftHash() *draftHash { return &draftHash{sha: sha256.New()} }

// write does not keep p.
func (h *draftHash) write(p []byte) {
	if h.direct < overlapAfter {
		h.direct += len(p)
		h.hashSlices(p)
		return
	}
	for len(p) > 0 {
		if h.filling == nil {
			h.filling = make([]byte, 0, overlapSize)
		}
		n := min(len(p), overlapSize-len(h.filling))
		h.filling, p = append(h.filling, p[:n]...), p[n:]
		if len(h.filling) == overlapSize {
			h.busy.Wait()
			h.filling, h.hashing = h.hashing[:0], h.filling
			h.busy.Go(func() { h.hashSlices(h.hashing) })
		}
	}
}

func (h *draftHash) hashSlices(p []byte) { _, _ = pace.Write(h.sha, p) } // a hash never fails

func (h *draftHash) sum() Digest {
	h.busy.Wait()
	h.hashSlices(h.filling)
	h.filling = h.filling[:0]
	return Digest(h.sha.Sum(nil))
}
