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

// A Decoder turns bytes into a value. Its address is its identity.
type Decoder struct {
	Type   string // of the value, for tools
	Job    bool   // it reads no concept, and its value is not shared
	Decode func(*Source) (Decoded, error)
}

// Decoded is a value from a decoder, perhaps unfinished.
type Decoded interface {
	// Finish is the phase on the game's goroutine, if HasFinish.
	HasFinish() bool
	Finish(*Tick) (done bool, err error)

	// Release frees the value, finished or not, on the game's goroutine, if HasRelease.
	HasRelease() bool
	Release()

	// Size returns the finished value's memory. fileSize is a guess to fall back on.
	Size(fileSize int64) int64
}

type valueKey struct {
	identity
	decoder *Decoder
	scale   float64 // one image may be a tier of one concept and the whole of another
}

// A sharedValue is a value that is decoded or being decoded. Entries and loads hold counted
// references to it.
type sharedValue struct {
	manager *Manager
	key     valueKey
	concept string
	copy    locate.Copy
	view    *view.View // in which it was decoded; dropped if nothing depends on that
	epoch   int

	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	finish Task

	// These do not change once done is closed.
	decoded  Decoded
	err      error
	size     int64
	sawName  bool                // its decoder called Source.Concept
	reads    map[string]identity // the other concepts that it was made from
	standIns []string            // those of them for which another variant served

	class        transport.Class
	refs         int
	complete     bool
	completed    func() // if not nil, it is called then, with the lock
	finishing    bool
	unshared     bool          // no later load may share it
	unusedAt     *list.Element // its place in Manager.unused, if it is there
	children     *Scope        // what its decoder loaded
	chargedBytes int64         // what it adds to Manager.unusedBytes
	retained     *locate.File

	// slotMu guards the fields below, because a decoder may start goroutines.
	slotMu   sync.Mutex
	slot     *workers.Slot
	decoding bool
	waiters  int // how many of the decoder's goroutines have given up the slot to wait
}

func (m *Manager) findValue(key valueKey, except map[*sharedValue]bool) *sharedValue {
	for _, val := range m.values[key] {
		if !except[val] {
			return val
		}
	}
	return nil
}

func (m *Manager) newValue(key valueKey, v *view.View, l *load, c locate.Copy) *sharedValue {
	e := l.entry
	val := &sharedValue{
		manager: m, key: key, concept: e.concept, copy: c, view: v, epoch: m.epoch, class: l.class(),
		done: make(chan struct{}), slot: m.pool.NewSlot(level(l.class())), unshared: e.isJob(),
	}
	val.ctx, val.cancel = context.WithCancel(workers.WithSlotRelease(m.group.Context(), val.releaseSlot))
	val.finish = Task{Run: val.finishStep, long: true}
	if !val.unshared {
		m.values[key] = append(m.values[key], val)
	}
	val.slot.Start(m.group, val.decode)
	return val
}

func (val *sharedValue) ref(class transport.Class) {
	val.refs++
	val.leaveUnused()
	val.raise(class)
}

func (val *sharedValue) leaveUnused() {
	if val.unusedAt != nil {
		val.manager.unused.Remove(val.unusedAt)
		val.manager.unusedBytes -= val.chargedBytes
		val.unusedAt = nil
	}
}

// raise makes the work on a value at least that urgent.
func (val *sharedValue) raise(class transport.Class) {
	if class >= val.class || val.complete {
		return
	}
	val.class = class
	val.slot.Raise(level(class))
	if val.finishing {
		val.manager.Post(&val.finish, class)
	}
	if val.children != nil {
		for _, e := range val.children.entries {
			e.setClass(min(class, e.class))
		}
	}
}

// dependsOn reports whether a value is, or waits for, another.
func (val *sharedValue) dependsOn(other *sharedValue) bool {
	if val == other || val.complete || val.children == nil {
		return val == other
	}
	for _, e := range val.children.entries {
		if e.load != nil && e.load.value != nil && e.load.value.dependsOn(other) {
			return true
		}
	}
	return false
}

func (val *sharedValue) unref() {
	m := val.manager
	val.refs--
	switch {
	case val.refs > 0:
	case val.complete && !val.unshared && !m.closed && m.memoryBudget > 0 && val.totalSize() <= m.memoryBudget:
		val.unusedAt, val.chargedBytes = m.unused.PushBack(val), val.totalSize()
		m.unusedBytes += val.chargedBytes
		m.trimUnused(m.memoryBudget)
	case val.complete || val.finishing:
		val.dispose()
	case val.slot.Withdraw():
		val.markComplete(context.Canceled, 0)
	default: // its goroutine disposes of it
		val.stopSharing()
		val.cancel()
	}
}

// totalSize returns the memory that a value keeps alive: its own, and that of all that its
// decoder loaded.
func (val *sharedValue) totalSize() int64 {
	seen := map[*sharedValue]bool{}
	var sum func(*sharedValue) int64
	sum = func(val *sharedValue) int64 {
		if val == nil || seen[val] {
			return 0
		}
		seen[val] = true
		total := val.size
		if val.children != nil {
			for _, e := range val.children.entries {
				total += sum(e.value)
			}
		}
		return total
	}
	return sum(val)
}

func (m *Manager) trimUnused(budget int64) {
	for m.unused.Len() > 0 && m.unusedBytes > budget {
		m.unused.Front().Value.(*sharedValue).stopSharing()
	}
}

// stopSharing keeps later loads from sharing the value.
func (val *sharedValue) stopSharing() {
	if !val.unshared {
		val.unshared = true
		m := val.manager
		m.values[val.key] = slices.DeleteFunc(m.values[val.key], func(other *sharedValue) bool { return other == val })
		if len(m.values[val.key]) == 0 {
			delete(m.values, val.key)
		}
	}
	if val.unusedAt != nil {
		val.leaveUnused()
		val.dispose()
	}
}

// dispose frees the value. Its scope and its retained file are closed only after its release
// step, which may still use them. The lock is held.
func (val *sharedValue) dispose() {
	m, decoded := val.manager, val.decoded
	val.stopSharing()
	val.cancel()
	m.withdraw(&val.finish)
	m.decodedBytes.Add(-val.size)
	val.size, val.finishing = 0, false
	if decoded == nil || !decoded.HasRelease() {
		val.dropSources()
		return
	}
	m.Post(&Task{cleanup: true, Run: func(*Tick) bool {
		if err := guard("release step", func() error { decoded.Release(); return nil }); err != nil {
			m.log.Error("a decoder panicked", "concept", val.concept, "error", err)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		val.dropSources()
		return false
	}}, transport.Normal)
}

func (val *sharedValue) dropSources() {
	if val.children != nil {
		val.children.close()
	}
	if f := val.retained; f != nil {
		val.retained = nil
		started := val.manager.group.Go(func() { _ = f.Close() })
		if !started {
			_ = f.Close() // the loader is closing, so nothing waits for the lock
		}
	}
}
