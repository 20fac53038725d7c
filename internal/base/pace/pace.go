// Package pace lets long computations give way to the game.
//
// Hashing, decompression and parsing call [Yield] between slices of their work.
// It must not be called from the game goroutine or with a lock held that the
// game goroutine takes, because in a browser it waits for the event loop.
package pace

import (
	"io"
	"slices"
)

// Write writes data, and yields after each whole [Slice] of it.
func Write(w io.Writer, data []byte) (written int, err error) {
	for slice := range slices.Chunk(data, Slice) {
		n, err := w.Write(slice)
		written += n
		if err != nil {
			return written, err
		}
		if n == Slice {
			Yield()
		}
	}
	return written, nil
}
