// Package chunks reads and writes the two files that describe a large object: the [Table] of
// its chunks, and a delta that leads to it from an earlier version. Only the pipeline decides
// where chunks end. docs/reference/formats.md describes both files for other tools.
package chunks

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sort"

	"github.com/satchel/satchel/internal/format/release"
)

const (
	// MaxSize bounds a chunk, and so what a reader waits for beyond its own bytes.
	MaxSize = 256 << 10

	// maxStoredSize leaves room for the zstd frame around a chunk that does not compress.
	maxStoredSize = MaxSize + 1<<10

	tableMagic = "SATCHNK1"
	entrySize  = 8 + 8 + 32
)

// ErrMalformed means that a table or a delta is not one that a build could have written.
var ErrMalformed = errors.New("malformed")

// A Span is a run of bytes in a file.
type Span struct{ Offset, Size int64 }

// End returns the offset of the byte after the span.
func (s Span) End() int64 { return s.Offset + s.Size }

// A Chunk is one piece of an object.
type Chunk struct {
	Span                  // in the object
	Stored Span           // in the file from which chunks are downloaded
	SHA256 release.Digest // of its bytes in the object
}

// A Table lists an object's chunks in order. It is used in the form in which it is
// published. The zero value is empty.
type Table struct{ entries []byte }

// ParseTable checks a table, and uses data without copying it.
func ParseTable(data []byte) (Table, error) {
	entries, ok := bytes.CutPrefix(data, []byte(tableMagic))
	if !ok || len(entries)%entrySize != 0 {
		return Table{}, fmt.Errorf("the chunk table is %w, or of a later version", ErrMalformed)
	}
	t := Table{entries}
	for i := range t.Len() {
		if c := t.At(i); c.Size <= 0 || c.Size > MaxSize || c.Stored.Size <= 0 || c.Stored.Size > maxStoredSize {
			return Table{}, fmt.Errorf("chunk %d of the table is %w", i, ErrMalformed)
		}
	}
	return t, nil
}

// Add appends a chunk of that size, which takes up stored bytes on the host.
func (t *Table) Add(size, stored int, digest release.Digest) {
	end, storedEnd := t.Sizes()
	t.entries = binary.LittleEndian.AppendUint64(t.entries, uint64(end)+uint64(size))
	t.entries = binary.LittleEndian.AppendUint64(t.entries, uint64(storedEnd)+uint64(stored))
	t.entries = append(t.entries, digest[:]...)
}

// Encode returns the table's file.
func (t Table) Encode() []byte { return append([]byte(tableMagic), t.entries...) }

// Len returns the number of chunks.
func (t Table) Len() int { return len(t.entries) / entrySize }

// Sizes returns the size of the object, and of the file that holds its chunks.
func (t Table) Sizes() (size, stored int64) { return t.start(t.Len()) }

// start returns where a chunk starts, which is where the one before it ends.
func (t Table) start(i int) (offset, stored int64) {
	if i == 0 {
		return 0, 0
	}
	entry := t.entries[(i-1)*entrySize:]
	return int64(binary.LittleEndian.Uint64(entry)), int64(binary.LittleEndian.Uint64(entry[8:]))
}

// At returns a chunk by its number.
func (t Table) At(i int) Chunk {
	offset, stored := t.start(i)
	end, storedEnd := t.start(i + 1)
	return Chunk{Span{offset, end - offset}, Span{stored, storedEnd - stored}, release.Digest(t.entries[i*entrySize+16:])}
}

// Find returns the number of the chunk that holds an offset, or Len if that is past the end.
func (t Table) Find(offset int64) int {
	return sort.Search(t.Len(), func(i int) bool {
		end, _ := t.start(i + 1)
		return end > offset
	})
}

// Match returns, for each chunk, the number of an equal chunk in another table, or -1.
func (t Table) Match(other Table) []int {
	// Whoever uses a match verifies its bytes, so the start of a digest will do, and saves memory.
	numbers := make(map[[8]byte]int32, other.Len())
	for i := range other.Len() {
		c := other.At(i)
		numbers[[8]byte(c.SHA256[:])] = int32(i) + 1
	}
	matches := make([]int, t.Len())
	for i := range matches {
		c := t.At(i)
		matches[i] = int(numbers[[8]byte(c.SHA256[:])]) - 1
	}
	return matches
}
