package indexes_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/indexes"
	"github.com/satchel/satchel/internal/client/keeping"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/testing/memhost"
	"github.com/satchel/satchel/transport"
)

// A rig is a set on a real locator, with a host and a store that outlast it.
type rig struct {
	*testing.T
	*indexes.Set
	*keeping.Keeper
	host    *memhost.Host
	store   *recordLog
	cache   *retention.Cache
	options indexes.Options
	stop    func()
}

// A recordLog is a store that lists the names of the records that are written.
type recordLog struct {
	cache.Store
	written workers.List[string]
}

func (s *recordLog) SetRecord(name string, value []byte) error {
	s.written.Add(name)
	return s.Store.SetRecord(name, value)
}

func (s *recordLog) UpdateRecord(name string, update func([]byte) []byte) error {
	s.written.Add(name)
	return s.Store.UpdateRecord(name, update)
}

// noBackground never finishes a background download, so all that a test sees is a refresh's work.
type noBackground struct{ *locate.Locator }

func (l noBackground) Download(ctx context.Context, class transport.Class, o locate.BatchOptions, concepts []string, views ...*view.View) error {
	if class == transport.Background {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	return l.Locator.Download(ctx, class, o, concepts, views...)
}

// withRig starts with the release "one" current.
func withRig(t *testing.T, o indexes.Options, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, host: memhost.New(t), store: &recordLog{Store: cache.NewMemory()}, options: o, stop: func() {}}
		defer func() { r.stop() }()
		r.publish("one")
		r.restart()
		r.must(r.AwaitFirstRefresh(t.Context()))
		test(r)
	})
}

// restart closes the set and opens another, as the game's next run would.
func (r *rig) restart() {
	r.stop()
	r.cache = retention.Attach(r.store, "")
	o := r.options
	o.Host, o.Cache, o.Group, o.Changes, o.Log = r.host, r.cache, workers.NewGroup(), new(view.Changes), slog.New(slog.DiscardHandler)
	queue := download.NewQueue(download.Options{Host: r.host, Cache: o.Cache, Group: o.Group, Log: o.Log, Cores: 1})
	o.Events = new(probe.Tracer)
	locator := noBackground{locate.New(locate.Options{Cache: o.Cache, Kept: func() (none view.Selection) { return none }, Downloads: queue, Client: r.host, Group: o.Group, Changes: o.Changes, Events: o.Events, Log: o.Log})}
	var err error
	o.Address, err = indexes.ParseAddress(memhost.Root + "index.json")
	r.must(err)
	r.Keeper = keeping.New(keeping.Options{Owner: o.Owner(), Stored: indexes.Stored, Cache: o.Cache, Locator: locator, Group: o.Group, Changes: o.Changes, Log: o.Log})
	o.Locator, o.Keeper = locator, r.Keeper
	r.Set, err = indexes.Open(o)
	r.must(err)
	r.Start(r.KeptGrew)
	r.stop = func() {
		<-o.Group.Stop(cache.ErrClosed)
		r.must(errors.Join(r.Set.Close(indexes.Clean), r.Keeper.Close()))
		r.cache.Detach()
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func digest(text string) cache.Digest { return sha256.Sum256([]byte(text)) }

// publish makes a release whose only concept has that text as its content and its path.
func (r *rig) publish(text string) {
	r.host.Put(text, text)
	r.host.Put("index.json", fmt.Sprintf(`[{"concept": "a", "concrete-asset": %q, "sha256": "%x"}]`, text, sha256.Sum256([]byte(text))))
}

func (r *rig) update(text string) {
	r.Helper()
	r.publish(text)
	r.must(r.Refresh(r.Context()))
}

func (r *rig) wantCurrent(want string) {
	r.Helper()
	v, err := r.View(r.Context(), view.Selection{})
	r.must(err)
	variant, err := v.Resolver.Resolve("a")
	r.must(err)
	if variant.Path() != want {
		r.Fatalf("the current release is %s, want %s", variant.Path(), want)
	}
}

func TestAnIndexBecomesCurrentOnlyOnceItsKeptContentIsLocal(t *testing.T) {
	withRig(t, indexes.Options{}, func(r *rig) {
		r.must(r.Keep(view.Selection{All: true}))
		release, refreshed := r.host.Hold("two"), make(chan error)
		r.publish("two")
		go func() { refreshed <- r.Refresh(r.Context()) }()
		synctest.Wait()
		r.wantCurrent("one")
		release()
		r.must(<-refreshed)
		r.wantCurrent("two")
		if !r.cache.Has(digest("two")) {
			r.Error("the kept object is missing")
		}
	})
}

func TestARefreshStoresTheSwitchAndThenUnpinsTheOldRelease(t *testing.T) {
	withRig(t, indexes.Options{}, func(r *rig) {
		r.must(r.Keep(view.Selection{All: true}))
		r.update("two")
		r.update("three")
		if r.cache.IsKept(digest("two")) || !r.cache.IsKept(digest("three")) {
			r.Error("when Refresh returned, it was not just the new object that was pinned")
		}
		// In the other order, a crash between the two would leave the stored index without its objects.
		written := r.store.written.All()
		if last := written[len(written)-1]; !strings.HasPrefix(last, "v1/pins/kept/") {
			r.Errorf("%s was written after the pins", last)
		}
	})
}

func TestTheLastGoodIndexOutlastsABadOneAndARestartOffline(t *testing.T) {
	withRig(t, indexes.Options{}, func(r *rig) {
		r.host.Put("index.json", `[{"conc`)
		if err := r.Refresh(r.Context()); err == nil || !errors.Is(r.RefreshErr(), err) {
			r.Fatalf("Refresh gave %v, and RefreshErr %v", err, r.RefreshErr())
		}
		r.host.SetOffline(true)
		r.restart()
		r.wantCurrent("one")

		synctest.Wait()
		r.publish("two")
		r.host.SetOffline(false)
		time.Sleep(time.Minute)
		r.wantCurrent("two")
	})
}

func TestInManualModeOnlyTheLatestPendingIndexCanBeActivated(t *testing.T) {
	withRig(t, indexes.Options{Activation: indexes.Manual}, func(r *rig) {
		r.update("two")
		withdrawn, _ := r.Pending()
		r.update("three")
		latest, _ := r.Pending()
		if err := r.Activate(withdrawn.Digest.String()); err == nil {
			r.Error("a withdrawn index was activated")
		}
		r.wantCurrent("one")
		r.must(r.Activate(latest.Digest.String()))
		r.wantCurrent("three")
	})
}

func TestASetRefreshesAtItsIntervalUnlessItIsPinned(t *testing.T) {
	for want, activation := range map[string]indexes.Activation{"one": indexes.Pinned, "two": indexes.Automatic} {
		withRig(t, indexes.Options{Activation: activation, RefreshEvery: time.Hour}, func(r *rig) {
			r.publish("two")
			time.Sleep(29 * time.Minute)
			r.wantCurrent("one")
			time.Sleep(62 * time.Minute)
			r.wantCurrent(want)
		})
	}
}

func TestOnlyTheFirstUnknownNameWaitsForASilentRefresh(t *testing.T) {
	withRig(t, indexes.Options{}, func(r *rig) {
		r.host.Hold("index.json")
		r.restart()
		var waits []time.Duration
		for _, name := range []string{"a", "unknown", "unknown too"} {
			start := time.Now()
			_, err := r.View(r.Context(), view.Selection{Concepts: []string{name}})
			r.must(err)
			waits = append(waits, time.Since(start))
		}
		if !slices.Equal(waits, []time.Duration{0, 2 * time.Second, 0}) {
			r.Errorf("the waits are %v", waits)
		}
	})
}

func TestCollectSparesTheCurrentAndThePreviousIndexAndThoseInUse(t *testing.T) {
	withRig(t, indexes.Options{}, func(r *rig) {
		defer r.Set.Use(r.TryView())()
		all := []string{"one", "two", "three", "four"}
		for _, text := range all {
			r.update(text)
			_, err := r.cache.Put([]byte(text), digest(text))
			r.must(err)
		}
		_, err := keeping.Collect(r.cache, indexes.Stored)
		r.must(err)
		left := slices.DeleteFunc(all, func(text string) bool { return !r.cache.Has(digest(text)) })
		if !slices.Equal(left, []string{"one", "three", "four"}) {
			r.Errorf("%q are left", left)
		}
	})
}
