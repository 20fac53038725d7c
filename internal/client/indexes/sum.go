package indexes

import (
	"crypto/sha256"

	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/release"
)

// sum hashes a text that may be too long to hash without yielding.
func sum(text []byte) release.Digest {
	h := sha256.New()
	_, _ = retention.WriteInSlices(h, text) // a hash never fails
	return release.Digest(h.Sum(nil))
}
