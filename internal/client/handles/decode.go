package handles

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
)

// guard turns a panic in the game's code into an error.
func guard(what string, f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the %s panicked: %v\n%s", what, p, debug.Stack())
		}
	}()
	return f()
}

// decode runs the decoder, waits for what the decoder loaded, and then completes the value
// or queues its finishing phase. It is a job of the pool, and starts with its slot.
func (val *sharedValue) decode() {
	m := val.manager
	var decoded Decoded
	err := errors.New("the decoder ended its goroutine")
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		val.decoded = decoded
		if err == nil && val.refs > 0 && decoded.HasFinish() {
			val.finishing = true
			m.Post(&val.finish, val.class)
		} else {
			val.markComplete(err, val.size)
		}
	}()
	decoded, err = val.work()
	if err == nil {
		err = val.awaitChildren()
	} else {
		val.noteChildren()
	}
	if err == nil && !decoded.HasFinish() {
		var size int64
		size, err = val.measure(decoded)
		m.mu.Lock()
		val.size = size
		m.mu.Unlock()
	}
}

// work runs the worker phase, in a slot of the pool.
func (val *sharedValue) work() (decoded Decoded, err error) {
	m, what := val.manager, "job"
	if err := context.Cause(val.ctx); err != nil {
		return nil, err
	}
	val.setDecoding(true)
	defer val.setDecoding(false)
	src := &Source{value: val}
	if !val.key.decoder.Job {
		what = "decoder"
		m.events.Emit(probe.Event{Concept: val.concept, Stage: probe.Decoding})
		if src.File, err = val.openFile(); err != nil {
			return nil, err
		}
		defer src.closeUnlessRetained()
	}
	err = guard(what, func() (err error) {
		decoded, err = val.key.decoder.Decode(src)
		return err
	})
	return decoded, err
}

func (val *sharedValue) setDecoding(decoding bool) {
	val.slotMu.Lock()
	defer val.slotMu.Unlock()
	val.decoding = decoding
}

// releaseSlot gives up the decoder's slot until resume is called. With one worker, a
// decoder that held its slot while it waited for another decoder would wait for ever.
func (val *sharedValue) releaseSlot() (resume func()) {
	val.slotMu.Lock()
	defer val.slotMu.Unlock()
	val.waiters++
	if val.decoding {
		val.slot.Release()
	}
	return func() {
		val.slotMu.Lock()
		defer val.slotMu.Unlock()
		val.waiters--
		if val.waiters == 0 && val.decoding {
			_ = val.slot.Resume(val.ctx) // if the context has ended, the next read says so
		}
	}
}

// ReleaseSlot lets other decoders work until resume is called.
func (s *Source) ReleaseSlot() (resume func()) { return s.value.releaseSlot() }

// Digest returns the identity of the content.
func (s *Source) Digest() cache.Digest { return s.value.copy.Digest }

// KnowsOnlyContent reports whether the decoder has asked neither for its concept's name nor for
// the scope through which it would read other concepts.
func (s *Source) KnowsOnlyContent() bool {
	s.value.manager.mu.Lock()
	defer s.value.manager.mu.Unlock()
	return !s.value.sawName && s.value.children == nil
}

// awaitChildren waits for what the decoder loaded. If one of those loads fails, the value
// fails too, unless the decoder waited for that load and so could handle the error.
func (val *sharedValue) awaitChildren() error {
	var first error
	for _, e := range val.childEntries() {
		val.slot.Release()
		_, err := e.wait(val.ctx)
		val.manager.mu.Lock()
		if first == nil && !e.observed && e.Status().State != Released {
			first = err
		}
		val.manager.mu.Unlock()
	}
	val.noteChildren()
	return errors.Join(first, val.ctx.Err())
}

func (val *sharedValue) childEntries() []*Entry {
	val.manager.mu.Lock()
	defer val.manager.mu.Unlock()
	if val.children == nil {
		return nil
	}
	return slices.Collect(maps.Values(val.children.entries))
}

// noteChildren records the concepts that the decoder loaded as dependencies of the value.
func (val *sharedValue) noteChildren() {
	for _, e := range val.childEntries() {
		if e.isJob() {
			continue
		}
		wanted, known := val.manager.identityOf(val.view, e.concept)
		id := wanted
		val.manager.mu.Lock()
		if child := e.value; child != nil {
			id = child.key.identity
			for name, read := range child.reads {
				val.noteRead(name, read, slices.Contains(child.standIns, name))
			}
		}
		val.noteRead(e.concept, id, known && id != wanted)
		val.manager.mu.Unlock()
	}
}

// noteRead records a dependency. The lock is held.
func (val *sharedValue) noteRead(concept string, id identity, standIn bool) {
	if val.complete { // other goroutines now read the map without the lock
		return
	}
	if val.reads == nil {
		val.reads = map[string]identity{}
	}
	val.reads[concept] = id
	if standIn && !slices.Contains(val.standIns, concept) {
		val.standIns = append(val.standIns, concept)
	}
}

func (val *sharedValue) measure(p Decoded) (size int64, err error) {
	err = guard("size function", func() error {
		size = max(0, p.Size(val.copy.Size))
		return nil
	})
	return size, err
}

// finishStep runs one step of the finishing phase, in Update.
func (val *sharedValue) finishStep(tick *Tick) (again bool) {
	m := val.manager
	m.mu.Lock()
	wanted := val.finishing
	m.mu.Unlock()
	if !wanted {
		return false
	}
	var done bool
	var size int64
	err := guard("finishing phase", func() (err error) {
		done, err = val.decoded.Finish(tick)
		return err
	})
	if err == nil && done {
		size, err = val.measure(val.decoded)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if val.finishing && (done || err != nil) {
		val.markComplete(err, size)
	}
	return val.finishing
}

// markComplete records the outcome of decoding, and wakes the loads that wait for it.
// The lock is held.
func (val *sharedValue) markComplete(err error, size int64) {
	val.complete, val.finishing, val.err, val.size = true, false, err, size
	val.manager.decodedBytes.Add(size)
	if len(val.reads) == 0 && val.children == nil && !val.sawName {
		val.view = nil
	}
	if err != nil {
		val.stopSharing()
	}
	if val.refs == 0 {
		val.dispose()
	}
	close(val.done)
	if completed := val.completed; completed != nil {
		val.completed = nil
		completed()
	}
}
