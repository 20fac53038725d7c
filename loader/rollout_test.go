package loader_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/publish"
	"github.com/satchel/satchel/loader"
)

func TestARolloutChoosesByUserOrByCacheAndKeepsItsChoice(t *testing.T) {
	w, builds := newWorld(t), newWorld(t)
	from, to := destination.NewFolder(builds.out), publish.Options{To: destination.NewFolder(w.out), Channel: "live"}
	for n, percent := range []float64{0, 30} {
		builds.publish(edition(n + 1))
		head, err := destination.ReadHead(w.ctx, from, "live")
		w.must(err)
		to.Percent = percent
		_, err = publish.Publish(w.ctx, from, head, to)
		w.must(err)
	}
	to.Percent = 0

	const players = 40
	stores := make([]cache.Store, players)
	w.config.CacheDir = ""
	// Half of the players log in after Open, and the others have only their cache.
	chosen := func() (all []int) {
		for i := range stores {
			if stores[i] == nil {
				stores[i] = cache.NewMemory()
			}
			w.config.Store = stores[i]
			l := w.open()
			if i%2 == 0 {
				w.must(errors.Join(l.SetProfile(loader.Profile{User: fmt.Sprint("user ", i)}), l.Refresh(w.ctx)))
			}
			data, err := l.Bytes(w.ctx, "lazy/c")
			w.must(errors.Join(err, l.Close()))
			if string(data) == "lazy/c 2" {
				all = append(all, i)
			}
		}
		return all
	}
	setPercent := func(percent float64) {
		_, err := publish.SetRollout(w.ctx, percent, to)
		w.must(err)
	}
	first := chosen()
	equal(t, "some players have it, and not all", len(first) > 0 && len(first) < players, true)
	equal(t, "the same ones at the next start", slices.Equal(chosen(), first), true)
	setPercent(80)
	wider := chosen()
	equal(t, "a wider rollout has more, and all of those", len(wider) > len(first) && !slices.ContainsFunc(first, func(i int) bool { return !slices.Contains(wider, i) }), true)
	setPercent(0)
	equal(t, "players after it is withdrawn", len(chosen()), 0)
}
