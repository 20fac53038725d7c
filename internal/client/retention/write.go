package retention

import (
	"io"

	"github.com/satchel/satchel/internal/base/pace"
)

// WriteInSlices writes data, and yields to the game between slices of it.
func WriteInSlices(w io.Writer, data []byte) (int, error) { return pace.Write(w, data) }
