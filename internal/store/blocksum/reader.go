package blocksum

import (
	"errors"
	"fmt"
	"io"
	"sync"
)

// runBlocks is how many blocks are read at once: few enough to be still in the
// processor's cache when they are hashed.
const runBlocks = 4

// A Reader reads content and checks every block that it touches. It is safe for
// concurrent use.
type Reader struct {
	header           Header
	content, sidecar io.ReaderAt

	mu     sync.Mutex // guards last and lastAt
	last   []byte     // the last block read in part, checked; empty if none
	lastAt int64
}

// NewReader returns a reader of h.Size bytes. It reads nothing yet.
func NewReader(content, sidecar io.ReaderAt, h Header) *Reader {
	return &Reader{header: h, content: content, sidecar: sidecar}
}

// ReadAt implements [io.ReaderAt]. It leaves no unchecked byte in p, even past n.
func (r *Reader) ReadAt(p []byte, off int64) (n int, err error) {
	if off < 0 {
		return 0, errors.New("read at a negative offset")
	}
	for n < len(p) {
		left := r.header.Size - off
		if left <= 0 {
			return n, io.EOF
		}
		run := p[n:][:min(int64(len(p)-n), left, runBlocks*BlockSize)]
		done := len(run)
		if int64(done) < left {
			done -= done % BlockSize
		}
		if off%BlockSize == 0 && done > 0 {
			err = r.readBlocks(run[:done], off)
		} else {
			done, err = r.readPart(run, off)
		}
		if err != nil {
			return n, err
		}
		n, off = n+done, off+int64(done)
	}
	return n, nil
}

// readBlocks fills p with whole blocks, of which the content's last may be short.
func (r *Reader) readBlocks(p []byte, off int64) error {
	first := off / BlockSize
	slots := make([]byte, (len(p)+BlockSize-1)/BlockSize*slotSize)
	err := readFull(r.sidecar, slots, r.header.slotOffset(first))
	if err == nil {
		err = readFull(r.content, p, off)
	}
	for i := 0; err == nil && i*BlockSize < len(p); i++ {
		data := p[i*BlockSize : min((i+1)*BlockSize, len(p))]
		if block := first + int64(i); !r.header.matches(block, data, slots[i*slotSize:]) {
			err = fmt.Errorf("%w in block %d", ErrDamaged, block)
		}
	}
	if err != nil {
		clear(p)
	}
	return err
}

// readPart copies from the one block that holds off.
func (r *Reader) readPart(p []byte, off int64) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	start := off - off%BlockSize
	if len(r.last) == 0 || r.lastAt != start {
		if r.last == nil {
			r.last = make([]byte, BlockSize)
		}
		r.last, r.lastAt = r.last[:min(BlockSize, r.header.Size-start)], start
		if err := r.readBlocks(r.last, start); err != nil {
			r.last = r.last[:0]
			return 0, err
		}
	}
	return copy(p, r.last[off-start:]), nil
}
