package retention

import (
	"io"

	"github.com/satchel/satchel/internal/base/pace"
)

// WriteInSlices writes data, and yields to the game between slices of it.
func WriteInSlices(w io.Writer, data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		if written > 0 {
			pace.Yield()
		}
		var n int
		n, err = w.Write(data[written:min(len(data), written+pace.Slice)])
		written += n
	}
	return written, err
}
