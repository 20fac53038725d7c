package table

import (
	"bytes"
	"fmt"
	"io"

	"github.com/satchel/satchel/internal/format/release"
)

// Edited returns a view of a compiled built index in which some variants have other
// objects. It copies nothing, so its time does not depend on the size of the index.
func Edited(compiled []byte, edits []release.Edit) (io.ReaderAt, error) {
	t, err := Open(bytes.NewReader(compiled), int64(len(compiled)))
	if err != nil {
		return nil, err
	}
	view := &editedBytes{original: bytes.NewReader(compiled), replaced: map[int64][]byte{}}
	for _, e := range edits {
		c, ok := t.Find(e.Concept)
		if !ok || e.Variant < 0 || e.Variant >= c.Variants().Len() || e.Size < 0 {
			return nil, fmt.Errorf("an edit of variant %d of %.80q does not fit the index", e.Variant, e.Concept)
		}
		var w writer
		w.i64(e.Size)
		w.raw(e.SHA256[:])
		w.u32(maxSize) // a delivery outside the table reads as zeros: uncompressed, and in no pack
		view.replaced[int64(c.Variants().l.item(e.Variant))+variantSize-int64(len(w.data))] = w.data
	}
	return view, nil
}

type editedBytes struct {
	original io.ReaderAt
	replaced map[int64][]byte // by offset
}

func (v *editedBytes) ReadAt(p []byte, offset int64) (int, error) {
	n, err := v.original.ReadAt(p, offset)
	for at, data := range v.replaced {
		if start := at - offset; start < int64(n) && start+int64(len(data)) > 0 {
			copy(p[max(start, 0):n], data[max(-start, 0):])
		}
	}
	return n, err
}
