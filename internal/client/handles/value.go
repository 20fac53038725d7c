package handles

import (
	"container/list"
	"context"
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A Decoder is the game's way from bytes to a value. Its address is its identity.
type Decoder struct {
	Type   string // of the value, for tools
	Job    bool   // it reads no concept, and its value is not shared
	Decode func(*Source) (Product, error)
}

// A Product is a decoded value, perhaps unfinished.
type Product interface {
	// Finish is the phase on the game's goroutine, if HasFinish.
	HasFinish() bool
	Finish(*Tick) (done bool, err error)

	// Release frees the value, finished or not, on the game's goroutine, if HasRelease.
	HasRelease() bool
	Release()

	// Size returns the finished value's memory. fileSize is a guess to fall back on.
	Size(fileSize int64) int64
}

type assetKey struct {
	identity
	decoder *Decoder
}

// An asset is one decoded value, or the work towards it.
type asset struct {
	st      *Stage
	key     assetKey
	concept string
	copy    locate.Copy
	view    *view.View // in which it was decoded; dropped if nothing depends on that
	epoch   int

	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	finish Task

	// These do not change once done is closed.
	product  Product
	err      error
	size     int64
	named    bool                // its decoder has seen its name
	reads    map[string]identity // the other concepts that it was made from
	standIns []string            // those of them for which another variant served

	class     transport.Class
	refs      int
	complete  bool
	finishing bool
	unlisted  bool          // no later load may share it
	recent    *list.Element // while only the memory budget keeps it
	children  *Scope        // what its decoder loaded
	charge    int64         // to that budget
	retained  *locate.File

	// slotMu guards the slot, as a decoder may start goroutines.
	slotMu   sync.Mutex
	slot     *workers.Slot
	decoding bool
	aside    int // how many of them wait for something else
}

func (st *Stage) findAsset(key assetKey, except map[*asset]bool) *asset {
	for _, a := range st.assets[key] {
		if !except[a] {
			return a
		}
	}
	return nil
}

func (st *Stage) newAsset(key assetKey, v *view.View, l *load, c locate.Copy) *asset {
	e := l.entry
	a := &asset{
		st: st, key: key, concept: e.concept, copy: c, view: v, epoch: st.epoch, class: l.class(),
		done: make(chan struct{}), slot: st.Pool.NewSlot(level(l.class())), unlisted: e.isJob(),
	}
	a.ctx, a.cancel = context.WithCancel(workers.WithAside(st.Group.Context(), a.standAside))
	a.finish = Task{Run: a.finishStep, long: true}
	if !a.unlisted {
		if st.assets == nil {
			st.assets = map[assetKey][]*asset{}
		}
		st.assets[key] = append(st.assets[key], a)
	}
	st.Group.Go(a.decode)
	return a
}

func (a *asset) ref(class transport.Class) {
	a.refs++
	a.leaveRecent()
	a.raise(class)
}

func (a *asset) leaveRecent() {
	if a.recent != nil {
		a.st.recent.Remove(a.recent)
		a.st.recentSum -= a.charge
		a.recent = nil
	}
}

// raise makes the work on an asset at least that urgent.
func (a *asset) raise(class transport.Class) {
	if class >= a.class || a.complete {
		return
	}
	a.class = class
	a.slot.Raise(level(class))
	if a.finishing {
		a.st.Post(&a.finish, class)
	}
	if a.children != nil {
		for _, e := range a.children.entries {
			e.setClass(min(class, e.class))
		}
	}
}

// reaches reports whether an asset is, or waits for, another.
func (a *asset) reaches(other *asset) bool {
	if a == other || a.complete || a.children == nil {
		return a == other
	}
	for _, e := range a.children.entries {
		if e.load != nil && e.load.asset != nil && e.load.asset.reaches(other) {
			return true
		}
	}
	return false
}

func (a *asset) unref() {
	st := a.st
	switch a.refs--; {
	case a.refs > 0:
	case a.complete && !a.unlisted && !st.closed && st.MemoryBudget > 0 && a.weight() <= st.MemoryBudget:
		a.recent, a.charge = st.recent.PushBack(a), a.weight()
		st.recentSum += a.charge
		st.trimRecent(st.MemoryBudget)
	case a.complete || a.finishing:
		a.dispose()
	default: // its goroutine disposes of it
		a.unlist()
		a.cancel()
	}
}

// weight returns the memory that an asset keeps alive: its own, and that of all that its
// decoder loaded.
func (a *asset) weight() int64 {
	seen := map[*asset]bool{}
	var sum func(*asset) int64
	sum = func(a *asset) int64 {
		if a == nil || seen[a] {
			return 0
		}
		seen[a] = true
		total := a.size
		if a.children != nil {
			for _, e := range a.children.entries {
				total += sum(e.showing)
			}
		}
		return total
	}
	return sum(a)
}

func (st *Stage) trimRecent(budget int64) {
	for st.recent.Len() > 0 && st.recentSum > budget {
		st.recent.Front().Value.(*asset).unlist()
	}
}

// unlist keeps later loads from sharing the asset.
func (a *asset) unlist() {
	if !a.unlisted {
		a.unlisted = true
		st := a.st
		if st.assets[a.key] = slices.DeleteFunc(st.assets[a.key], func(other *asset) bool { return other == a }); len(st.assets[a.key]) == 0 {
			delete(st.assets, a.key)
		}
	}
	if a.recent != nil {
		a.leaveRecent()
		a.dispose()
	}
}

// dispose frees the value, and then what it may have been using.
func (a *asset) dispose() {
	st, product := a.st, a.product
	a.unlist()
	a.cancel()
	st.withdraw(&a.finish)
	st.decodedBytes.Add(-a.size)
	a.size, a.finishing = 0, false
	if product == nil || !product.HasRelease() {
		a.dropSources()
		return
	}
	st.Post(&Task{cleanup: true, Run: func(*Tick) bool {
		if err := guard("release step", func() error { product.Release(); return nil }); err != nil {
			st.Log.Error("a decoder panicked", "concept", a.concept, "error", err)
		}
		st.mu.Lock()
		defer st.mu.Unlock()
		a.dropSources()
		return false
	}}, transport.Normal)
}

func (a *asset) dropSources() {
	if a.children != nil {
		a.children.close()
	}
	if f := a.retained; f != nil {
		a.retained = nil
		if !a.st.Group.Go(func() { _ = f.Close() }) {
			_ = f.Close() // the loader is closing, so nothing waits for the lock
		}
	}
}
