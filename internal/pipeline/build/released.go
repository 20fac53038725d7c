package build

import (
	"context"
	"sync"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// releasedInBase returns the build's [scan.Options.Released], so that a fresh checkout decodes only
// what is new. Any base will do, since a wrong one can cost only a warning.
func (o Options) releasedInBase(ctx context.Context) func(release.Digest) bool {
	if o.Base == nil || o.Rehash {
		return nil
	}
	released := sync.OnceValue(func() map[release.Digest]bool {
		digests := map[release.Digest]bool{}
		for _, r := range o.Base.Head.Indexes {
			if x, err := destination.ReadIndex(ctx, o.packed, r.Object); err == nil { // else the writer reports it
				for _, c := range x.Concepts {
					for _, v := range c.Variants {
						digests[v.SHA256] = true
					}
				}
			}
		}
		return digests
	})
	return func(d release.Digest) bool { return released()[d] }
}
