// Package realfiles gives content real files under its concepts' names, for an engine or a
// program that wants a path.
package realfiles

import (
	"io"

	"github.com/satchel/satchel/cache"
)

// A File is one concept's content.
type File struct {
	Concept string
	Digest  cache.Digest

	// Open may be called from any goroutine.
	Open func() (io.ReadCloser, error)
}
