package blocksum

import (
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/base/pace"
)

// A Sidecar is the storage for a header and its slots.
type Sidecar interface {
	io.ReaderAt
	io.WriterAt
}

// A Writer keeps a sidecar in step with content that grows at its end.
type Writer struct {
	header  Header
	sidecar Sidecar
	size    int64
	tail    xxhash.Digest // of the last block, if that is partial
	slots   []byte
}

// NewWriter starts a sidecar for empty content.
func NewWriter(sidecar Sidecar, note string) (*Writer, error) {
	if len(note) > MaxNote {
		return nil, fmt.Errorf("a note of %d bytes passes the limit of %d", len(note), MaxNote)
	}
	w := &Writer{header: Header{Salt: rand.Uint64(), Note: note}, sidecar: sidecar}
	_, err := sidecar.WriteAt(w.header.encode(), 0)
	return w, err
}

// Resume continues after the longest prefix of content that the sidecar vouches
// for, and passes that prefix to intact. The caller cuts off the rest.
func Resume(content io.ReaderAt, sidecar Sidecar, intact func([]byte)) (*Writer, error) {
	h, err := ReadHeader(sidecar)
	if err != nil {
		return nil, err
	}
	w := &Writer{header: h, sidecar: sidecar}
	buf, slot := make([]byte, BlockSize), make([]byte, slotSize)
	for block := int64(0); w.size == block*BlockSize; block++ {
		if readFull(sidecar, slot, h.slotOffset(block)) != nil {
			break
		}
		data := buf[:min(le.Uint32(slot), BlockSize)]
		if readFull(content, data, w.size) != nil || !h.matches(block, data, slot) {
			break
		}
		intact(data)
		w.size += int64(len(data))
		if len(data) < BlockSize {
			w.tail.ResetWithSeed(h.seed(block))
			_, _ = w.tail.Write(data)
		}
		if w.size%pace.Slice == 0 {
			pace.Yield()
		}
	}
	return w, nil
}

// Write records p, which the caller has just appended to the content. After an
// error it has recorded nothing, and can be tried again.
func (w *Writer) Write(p []byte) (int, error) {
	tail, size := w.tail, w.size
	w.slots = w.slots[:0]
	for rest := p; len(rest) > 0; {
		filled := int(size % BlockSize)
		if filled == 0 {
			tail.ResetWithSeed(w.header.seed(size / BlockSize))
		}
		n := min(len(rest), BlockSize-filled)
		_, _ = tail.Write(rest[:n])
		w.slots = appendSlot(w.slots, filled+n, &tail)
		rest, size = rest[n:], size+int64(n)
	}
	at := w.header.slotOffset(w.size / BlockSize)
	if _, err := w.sidecar.WriteAt(w.slots, at); err != nil {
		if filled := int(w.size % BlockSize); filled > 0 {
			// The write may have got as far as the slot that was in use.
			_, _ = w.sidecar.WriteAt(appendSlot(nil, filled, &w.tail), at)
		}
		return 0, err
	}
	w.tail, w.size = tail, size
	return len(p), nil
}

func appendSlot(b []byte, length int, sum *xxhash.Digest) []byte {
	return le.AppendUint64(le.AppendUint32(b, uint32(length)), sum.Sum64())
}

// Header describes the content as it is now.
func (w *Writer) Header() Header {
	h := w.header
	h.Size = w.size
	return h
}

// SidecarSize returns how many bytes of the sidecar are in use.
func (w *Writer) SidecarSize() int64 {
	return w.header.slotOffset((w.size + BlockSize - 1) / BlockSize)
}

// Finish puts the content's size and digest in the header. The sidecar can
// still be resumed.
func (w *Writer) Finish(digest [32]byte) error {
	h := w.Header()
	h.Digest = digest
	_, err := w.sidecar.WriteAt(h.encode(), 0)
	return err
}
