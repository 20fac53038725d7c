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

// rollOut publishes an edition to a share of the players, or with zero to all.
func (w *world) rollOut(n int, percent float64) {
	builds := newWorld(w.T)
	builds.publish(edition(n))
	from := destination.NewFolder(builds.out)
	head, err := destination.ReadHead(w.ctx, from, "live")
	w.must(err)
	_, err = publish.Publish(w.ctx, from, head, publish.Options{To: destination.NewFolder(w.out), Channel: "live", Percent: percent})
	w.must(err)
}

func TestALoginDoesNotChangeTheReleaseAtTheStartOfARollout(t *testing.T) {
	w := newWorld(t)
	w.rollOut(1, 0)
	w.config.CacheDir = ""
	stores := map[string]cache.Store{}
	for i := range 20 {
		user := fmt.Sprint("user ", i)
		stores[user] = cache.NewMemory()
		w.config.Store = stores[user]
		l := w.open()
		w.must(errors.Join(l.SetProfile(loader.Profile{User: user}), l.Close()))
	}
	w.rollOut(2, 50)
	for user, store := range stores {
		w.config.Store = store
		l := w.open()
		before, _ := l.Index()
		w.must(errors.Join(l.SetProfile(loader.Profile{User: user}), l.Refresh(w.ctx)))
		after, _ := l.Index()
		equal(t, "the index of "+user, after.ID, before.ID)
	}
}

func TestARolloutChoosesByUserOrByCacheAndKeepsItsChoice(t *testing.T) {
	w := newWorld(t)
	w.rollOut(1, 0)
	w.rollOut(2, 30)
	to := publish.Options{To: destination.NewFolder(w.out), Channel: "live"}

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
