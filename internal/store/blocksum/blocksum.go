// Package blocksum guards content with one xxhash per block, so that any part
// of it can be checked without reading the rest.
//
// The checksums live apart from the content, in a sidecar: a [Header], then one
// slot per block. A slot holds the block's length and checksum, so the last
// block can grow. The package sees storage only as ReaderAt and WriterAt.
package blocksum

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"
)

const (
	// BlockSize keeps a sidecar below 0.02% of its content, and the cost of a
	// random read at some tens of microseconds.
	BlockSize = 64 << 10

	// MaxNote is the length of the longest note.
	MaxNote = 1 << 20

	magic     = "SATSUM\x00\x01" // ends in the version
	fixedSize = 60               // magic, salt, size, digest, length of the note
	slotSize  = 12
)

// ErrDamaged means that content and sidecar disagree, or cannot be read.
var ErrDamaged = errors.New("checksum mismatch")

var le = binary.LittleEndian

// A Header starts a sidecar.
type Header struct {
	// Salt seeds every checksum. A new one for each new content keeps leftover
	// slots and bytes from passing under another note.
	Salt uint64

	// Size and Digest are zero until the content is finished.
	Size   int64
	Digest [32]byte

	Note string
}

func (h Header) encode() []byte {
	b := le.AppendUint64([]byte(magic), h.Salt)
	b = le.AppendUint64(b, uint64(h.Size))
	b = append(b, h.Digest[:]...)
	b = le.AppendUint32(b, uint32(len(h.Note)))
	b = append(b, h.Note...)
	return le.AppendUint64(b, xxhash.Sum64(b))
}

// ReadHeader reads and checks the header of a sidecar.
func ReadHeader(sidecar io.ReaderAt) (Header, error) {
	b := make([]byte, fixedSize+8)
	if err := readFull(sidecar, b, 0); err != nil {
		return Header{}, err
	}
	noteSize := le.Uint32(b[56:])
	if string(b[:8]) != magic || noteSize > MaxNote {
		return Header{}, ErrDamaged
	}
	b = append(b, make([]byte, noteSize)...)
	if err := readFull(sidecar, b[fixedSize+8:], fixedSize+8); err != nil {
		return Header{}, err
	}
	end := len(b) - 8
	h := Header{le.Uint64(b[8:]), int64(le.Uint64(b[16:])), [32]byte(b[24:]), string(b[fixedSize:end])}
	if le.Uint64(b[end:]) != xxhash.Sum64(b[:end]) || h.Size < 0 {
		return Header{}, ErrDamaged
	}
	return h, nil
}

func (h Header) slotOffset(block int64) int64 {
	return int64(fixedSize+len(h.Note)+8) + block*slotSize
}

// seed ties a checksum to its place in this content.
func (h Header) seed(block int64) uint64 { return h.Salt + uint64(block) }

func (h Header) matches(block int64, data, slot []byte) bool {
	var sum xxhash.Digest
	sum.ResetWithSeed(h.seed(block))
	_, _ = sum.Write(data)
	return le.Uint32(slot) == uint32(len(data)) && le.Uint64(slot[4:]) == sum.Sum64()
}

func readFull(r io.ReaderAt, p []byte, off int64) error {
	if len(p) == 0 {
		return nil
	}
	if n, err := r.ReadAt(p, off); n < len(p) {
		// Not wrapped: a short file must not look like the end of the content.
		return fmt.Errorf("%w: reading at %d: %s", ErrDamaged, off, err.Error())
	}
	return nil
}
