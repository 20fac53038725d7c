//go:build !js

package campaign

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/satchel/satchel/loader"
)

// Updates arrive in runs that are killed, some of which have the key and some not.
func TestAKeptLockedBundleSurvivesUpdatesKillsAndRunsWithoutItsKey(t *testing.T) {
	killCampaign(t, func(r *round, h *host, k *killer) {
		o := orders{URL: h.URL(indexPath), Dir: r.TempDir(), Kind: locked, Quota: pick[int64](r, 0, tightQuota)}
		h.publish(locked, 1)
		l := r.open(o.config())
		r.must("buy", errors.Join(locked.unlock(r.ctx, l), l.Keep(loader.Bundles(keptBundle)).Wait(r.ctx), l.Close()))
		for release := 2; release <= releases; release++ {
			h.publish(locked, release)
			if o.Keyless, o.Bundles = r.IntN(2) == 0, nil; !o.Keyless {
				o.Bundles = []string{pick(r, bundles...)}
			}
			k.kill(r, o)
			l := r.openOffline(o.config())
			if _, err := l.Bytes(r.ctx, members(keptBundle)[0]); !errors.Is(err, fs.ErrNotExist) {
				r.Fatalf("before Unlock: %v", err)
			}
			_, err := l.Collect(r.ctx)
			r.must("collect, and unlock offline", errors.Join(err, locked.unlock(r.ctx, l)))
			_, err = r.read(l.CachedFS(), members(keptBundle))
			r.must("read offline", errors.Join(err, l.Close()))
		}
		l = r.open(o.config())
		r.must("refresh without the key", l.Refresh(r.ctx))
		l.SetOffline(true)
		r.must("unlock offline", locked.unlock(r.ctx, l))
		r.want("in the end", l, releases, members(keptBundle))
	})
}
