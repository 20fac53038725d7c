//go:build !js

package indexes

import "github.com/satchel/satchel/internal/format/release"

// pageIndex returns zero, as only a browser has a page.
func pageIndex() release.Digest { return release.Digest{} }
