package handles

import (
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"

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

// decode is the asset's goroutine.
func (a *asset) decode() {
	st := a.st
	var product Product
	err := errors.New("the decoder ended its goroutine")
	defer func() {
		st.mu.Lock()
		defer st.mu.Unlock()
		a.product = product
		if err == nil && a.refs > 0 && product.HasFinish() {
			a.finishing = true
			st.Post(&a.finish, a.class)
		} else {
			a.conclude(err, a.size)
		}
	}()
	if product, err = a.work(); err == nil {
		err = a.awaitChildren()
	} else {
		a.noteChildren()
	}
	if err == nil && !product.HasFinish() {
		var size int64
		size, err = a.measure(product)
		st.mu.Lock()
		a.size = size
		st.mu.Unlock()
	}
}

// work runs the worker phase, in a slot of the pool.
func (a *asset) work() (product Product, err error) {
	st, what := a.st, "job"
	if err := a.slot.Acquire(a.ctx); err != nil {
		return nil, err
	}
	a.setDecoding(true)
	defer a.setDecoding(false)
	src := &Source{a: a}
	if !a.key.decoder.Job {
		what = "decoder"
		st.Supply.Trace.Emit(probe.Event{Concept: a.concept, Stage: probe.Decoding})
		if src.File, err = st.Supply.OpenFrom(a.ctx, a.view, a.concept, a.copy); err != nil {
			return nil, err
		}
		defer src.closeUnlessRetained()
	}
	err = guard(what, func() (err error) {
		product, err = a.key.decoder.Decode(src)
		return err
	})
	return product, err
}

func (a *asset) setDecoding(decoding bool) {
	a.slotMu.Lock()
	defer a.slotMu.Unlock()
	if a.decoding = decoding; !decoding {
		a.slot.Release()
	}
}

// standAside lends the decoder's slot to others until resume is called. With one
// worker, a decoder that waited for another while holding it would wait for ever.
func (a *asset) standAside() (resume func()) {
	a.slotMu.Lock()
	defer a.slotMu.Unlock()
	if a.aside++; a.decoding {
		a.slot.Release()
	}
	return func() {
		a.slotMu.Lock()
		defer a.slotMu.Unlock()
		if a.aside--; a.aside == 0 && a.decoding {
			_ = a.slot.Resume(a.ctx) // if the context has ended, the next read says so
		}
	}
}

// awaitChildren waits for what the decoder loaded. A failure that it has not seen is the asset's.
func (a *asset) awaitChildren() error {
	var first error
	for _, e := range a.childEntries() {
		_, err := e.wait(a.ctx)
		a.st.mu.Lock()
		if first == nil && !e.observed && e.Shown().State != Released {
			first = err
		}
		a.st.mu.Unlock()
	}
	a.noteChildren()
	return errors.Join(first, a.ctx.Err())
}

func (a *asset) childEntries() []*Entry {
	a.st.mu.Lock()
	defer a.st.mu.Unlock()
	if a.children == nil {
		return nil
	}
	return slices.Collect(maps.Values(a.children.entries))
}

// noteChildren adds what the decoder loaded to what the asset was made from.
func (a *asset) noteChildren() {
	for _, e := range a.childEntries() {
		if e.isJob() {
			continue
		}
		wanted, known := a.st.identityOf(a.view, e.concept)
		id := wanted
		a.st.mu.Lock()
		if child := e.showing; child != nil {
			id = child.key.identity
			for name, read := range child.reads {
				a.noteRead(name, read, slices.Contains(child.standIns, name))
			}
		}
		a.noteRead(e.concept, id, known && id != wanted)
		a.st.mu.Unlock()
	}
}

// noteRead records a dependency. The lock is held.
func (a *asset) noteRead(concept string, id identity, standIn bool) {
	if a.complete { // others read the map now
		return
	}
	if a.reads == nil {
		a.reads = map[string]identity{}
	}
	a.reads[concept] = id
	if standIn && !slices.Contains(a.standIns, concept) {
		a.standIns = append(a.standIns, concept)
	}
}

func (a *asset) measure(p Product) (size int64, err error) {
	err = guard("size function", func() error {
		size = max(0, p.Size(a.copy.Size))
		return nil
	})
	return size, err
}

// finishStep is the asset's task.
func (a *asset) finishStep(tick *Tick) (again bool) {
	st := a.st
	st.mu.Lock()
	wanted := a.finishing
	st.mu.Unlock()
	if !wanted {
		return false
	}
	var done bool
	var size int64
	err := guard("finishing phase", func() (err error) {
		done, err = a.product.Finish(tick)
		return err
	})
	if err == nil && done {
		size, err = a.measure(a.product)
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if a.finishing && (done || err != nil) {
		a.conclude(err, size)
	}
	return a.finishing
}

// conclude makes the asset complete. The lock is held.
func (a *asset) conclude(err error, size int64) {
	a.complete, a.finishing, a.err, a.size = true, false, err, size
	a.st.decodedBytes.Add(size)
	if len(a.reads) == 0 && a.children == nil && !a.named {
		a.view = nil
	}
	if err != nil {
		a.unlist()
	}
	if a.refs == 0 {
		a.dispose()
	}
	close(a.done)
}
