package playercmd

import (
	"cmp"
	"context"
	"testing/fstest"

	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// pinIfNumbered makes the loader run on exactly release N, if --index ends in @N. A loader takes no
// old head from a host, so it gets this one as if it had been baked in and pinned.
func (p *player) pinIfNumbered(ctx context.Context) error {
	c := &p.config
	l, err := destination.ParseLocation(c.IndexURL)
	if err != nil || l.Release == 0 {
		return nil //nolint:nilerr // it need not be a destination's
	}
	l.Channel, l.Header = cmp.Or(l.Channel, c.Channel, destination.DefaultChannel), c.Header
	r, head, err := verb.Trusting(c.PublicKeys).ReleaseAt(ctx, l)
	if err != nil {
		return err
	}
	object, err := head.ForPlayer(c.Profile.User).IndexFor(c.Profile.ClientVersion)
	if err != nil {
		return err
	}
	text, err := destination.ReadObject(ctx, r, object)
	if err != nil {
		return err
	}
	pinned := release.Head{Channel: head.Channel, Sequence: head.Sequence, Published: head.Published, Pinned: true, Indexes: []release.Range{{Object: object}}}
	headText, err := pinned.Encode(nil)
	c.IndexURL, c.Baked = l.Head(), fstest.MapFS{release.BakedHead: {Data: headText}, release.BakedPath(object.SHA256): {Data: text}}
	return err
}
