package campaign

import (
	"errors"
	"testing"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// onSmallDisk publishes the first release, for a player whose cache is on a small disk.
func (r *round) onSmallDisk(h *host) (kind, loader.Config) {
	k := pick(r, built, hashed, hashless)
	h.publish(k, 1)
	return k, h.config(k, testenv.SmallDisk(r))
}

func TestAFullDiskIsATypedErrorThatPasses(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	for n := range rounds(4) {
		play(t, n, func(r *round) {
			k, c := r.onSmallDisk(h)
			l := r.open(c)
			r.must("keep", l.Keep(loader.Bundles(keptBundle)).Wait(r.ctx))
			makeRoom := testenv.FillDisk(r, c.CacheDir, pick(r, 0, r.Int64N(130_000)))

			h.publish(k, 2)
			h.ClearLog()
			if err := l.Refresh(r.ctx); !errors.Is(err, loader.ErrDiskFull) {
				r.Fatalf("an update gave %v, want ErrDiskFull", err)
			}
			if err := l.Prefetch(loader.Bundles(bundles...)).Wait(r.ctx); !errors.Is(err, loader.ErrDiskFull) {
				r.Fatalf("a prefetch gave %v, want ErrDiskFull", err)
			}
			r.want("on a full disk", l, 1, members(keptBundle))
			if n, most := len(h.Requests(loadertest.AnyPath)), len(members(bundles...))+4; n > most {
				r.Fatalf("%d requests on a full disk, want at most %d: one for each file", n, most)
			}
			if r.IntN(2) == 0 {
				if err := l.Close(); err != nil && !errors.Is(err, loader.ErrDiskFull) {
					r.Fatalf("Close gave %v, want nil or ErrDiskFull", err)
				}
				l = r.open(c)
				r.want("after a start on a full disk", l, 1, members(keptBundle))
			}

			makeRoom()
			r.eventually("the update", func() error { return l.Refresh(r.ctx) })
			r.prefetchAll(l)
			r.must("close", l.Close())
			r.want("offline", r.openOffline(c), 2, members(bundles...))
		})
	}
}

func TestAPlayerCanMakeRoomOnAFullDisk(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	for n := range rounds(4) {
		play(t, n, func(r *round) {
			_, c := r.onSmallDisk(h)
			l := r.open(c)
			r.must("keep", l.Keep(loader.Bundles(keptBundle, "cave")).Wait(r.ctx))
			testenv.FillDisk(r, c.CacheDir, 0)
			if err := l.Prefetch(loader.Bundles("forest")).Wait(r.ctx); !errors.Is(err, loader.ErrDiskFull) {
				r.Fatalf("a prefetch gave %v, want ErrDiskFull", err)
			}

			var freed int64
			var err error
			if n%2 == 0 {
				freed, err = l.Remove(r.ctx, loader.Bundles(keptBundle, "cave"))
			} else {
				freed, err = l.Clear(r.ctx)
			}
			if err != nil || freed < 600_000 {
				r.Fatalf("freed %d bytes, %v; want two bundles", freed, err)
			}
			r.eventually("a download into the room", func() error { return l.Prefetch(loader.Concepts("forest/music")).Wait(r.ctx) })
			r.must("close", l.Close())
			if kept, err := r.openOffline(c).Kept(r.ctx); err != nil || len(kept.Bundles) > 0 {
				r.Fatalf("still kept: %q, %v", kept.Bundles, err)
			}
		})
	}
}
