package indexes

import (
	"syscall/js"

	"github.com/satchel/satchel/internal/format/release"
)

// pageIndex returns the index that satchel web built the page with, or zero.
func pageIndex() (d release.Digest) {
	if id := js.Global().Get("satchelIndex"); id.Type() == js.TypeString {
		_ = d.UnmarshalText([]byte(id.String())) // another page's variable says nothing
	}
	return d
}
