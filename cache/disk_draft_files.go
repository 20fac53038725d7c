//go:build !js

package cache

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"os"
	"sync"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/store/blocksum"
	"github.com/satchel/satchel/internal/store/diskfs"
)

// writebackStep is how much of a draft may wait in memory before the disk is
// asked to take it, so that the disk works during the download and not after.
const writebackStep = 4 << 20

// writePiece bounds one write. Linux backs a larger one with large contiguous memory,
// which a virtual machine has often handed back to its host, and getting that again
// takes several times as long as the extra system calls.
const writePiece = 16 << 10

// Past its start, a long draft that arrives in large pieces goes straight to the disk.
// Finding memory for it would take longer, and would push the game's own files out.
const (
	directAfter = 8 << 20
	directPiece = 64 << 10
)

// draftFiles is a draft's content and sidecar, open for appending.
type draftFiles struct {
	content, sidecar diskfs.File
	sums             *blocksum.Writer
	hash             *draftHash
	reader           *blocksum.Reader // nil after a write
	sent             int64            // write-back has been started up to here
	damage           error            // what a read met
	overrun          bool             // a failed write may have left bytes past the end
}

func openDraftFiles(fsys diskfs.FS, name string, flag int) (f *draftFiles, err error) {
	f = &draftFiles{hash: newDraftHash()}
	if f.sidecar, err = fsys.OpenFile(name+sumSuffix, os.O_RDWR|flag); err == nil {
		f.content, err = fsys.OpenFile(name, os.O_RDWR|flag)
	}
	return f, err
}

func createDraftFiles(fsys diskfs.FS, name, note string) (*draftFiles, error) {
	f, err := openDraftFiles(fsys, name, os.O_CREATE|os.O_TRUNC)
	if err == nil {
		f.sums, err = blocksum.NewWriter(f.sidecar, note)
	}
	return f.orError(err)
}

// resumeDraftFiles keeps the intact prefix, and hashes it anew.
func resumeDraftFiles(fsys diskfs.FS, name string) (*draftFiles, error) {
	f, err := openDraftFiles(fsys, name, 0)
	if err == nil {
		f.sums, err = blocksum.Resume(f.content, f.sidecar, f.hash.write)
	}
	if err == nil {
		err = f.trim()
	}
	return f.orError(err)
}

func (f *draftFiles) orError(err error) (*draftFiles, error) {
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *draftFiles) size() int64 { return f.sums.Header().Size }

// trim cuts off what is not part of the draft.
func (f *draftFiles) trim() error {
	return cmp.Or(f.sidecar.Truncate(f.sums.SidecarSize()), f.content.Truncate(f.size()))
}

// write appends all of p or none. The bytes go before their checksum, so that a
// kill in between leaves the previous write's checksum in force.
func (f *draftFiles) write(p []byte) error {
	err := f.append(p)
	if err == nil {
		_, err = f.sums.Write(p)
	}
	if err != nil {
		f.overrun = f.trim() != nil
		return err
	}
	f.hash.write(p)
	f.reader = nil
	if end := f.size() - f.size()%writebackStep; end > f.sent {
		f.content.StartWriteback(f.sent, end-f.sent)
		f.sent = end
	}
	return nil
}

func (f *draftFiles) append(p []byte) (err error) {
	if f.size() >= directAfter && len(p) >= directPiece && diskfs.WriteDirect(f.content, p, f.size()) {
		return nil
	}
	for done := 0; done < len(p) && err == nil; done += writePiece {
		_, err = f.content.WriteAt(p[done:min(len(p), done+writePiece)], f.size()+int64(done))
	}
	return err
}

func (f *draftFiles) readAt(p []byte, off int64) (int, error) {
	if f.reader == nil {
		f.reader = blocksum.NewReader(f.content, f.sidecar, f.sums.Header())
	}
	n, err := f.reader.ReadAt(p, off)
	if errors.Is(err, blocksum.ErrDamaged) {
		f.damage = fmt.Errorf("reading a draft: %w: %w", ErrCorrupt, err)
		return n, f.damage
	}
	return n, err
}

// finish makes the files fit to be an object's, and durable.
func (f *draftFiles) finish(d Digest) error {
	if f.overrun {
		if err := f.trim(); err != nil {
			return err
		}
	}
	return cmp.Or(f.sums.Finish(d), f.content.Sync(), f.sidecar.Sync())
}

func (f *draftFiles) close() {
	if f != nil {
		f.hash.busy.Wait()
		closeAll(f.content, f.sidecar)
		f.content, f.sidecar = nil, nil
	}
}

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
