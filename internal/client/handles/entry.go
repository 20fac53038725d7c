package handles

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// An Entry is one concept, loaded with one decoder, in one scope.
type Entry struct {
	scope *Scope
	entryKey
	shown   atomic.Pointer[Shown]
	settled workers.Signal // a load has ended
	task    Task

	class    transport.Class
	showing  *asset
	load     *load // under way, or done and not yet shown
	preview  *load // of an interim variant
	stopped  bool  // nobody needs it for now
	observed bool  // a decoder has waited for it, and so knows its error
	plain    bool  // it has been loaded with no slot, so nothing may supersede it
	notify   []func()
	retry    retryPlan

	// What it adds to its scope's counts.
	wanted, arrived bool
}

// Shown returns what the game sees. It neither locks nor allocates.
func (e *Entry) Shown() *Shown { return e.shown.Load() }

func (e *Entry) isJob() bool { return e.decoder != nil && e.decoder.Job }

// start begins a new load, in place of any other.
func (e *Entry) start() {
	s, old := e.scope, e.load
	wasStopped := e.stopped
	e.load, e.stopped = nil, false
	if wasStopped {
		e.publish(pending)
	}
	l := e.newLoad()
	s.endLoad(old)
	if e.load = l; e.Shown().State == Ready {
		s.stage(l)
	}
	e.count()
	s.st.Group.Go(l.run)
}

// stop ends the load of an entry that has no value yet. Without an error it stays pending.
func (e *Entry) stop(err error) {
	e.endLoads()
	e.stopped = true
	delete(e.scope.troubled, e)
	shown := pending
	if err != nil {
		shown = &Shown{State: Failed, Err: view.Blame(e.concept, err)}
	}
	e.publish(shown)
	e.setShowing(nil) // only now, so that the callbacks are queued before the release
	e.settled.Fire()
}

// Supersede fails the entry, if it is still waiting for its first value, and only a slot wants it.
func (e *Entry) Supersede(err error) {
	e.scope.st.mu.Lock()
	defer e.scope.st.mu.Unlock()
	if state := e.Shown().State; state != Ready && state != Released && !e.plain {
		e.leaveToFocus()
		e.stop(err)
	}
}

func (e *Entry) endLoads() {
	e.scope.endLoad(e.load)
	e.scope.endLoad(e.preview)
	e.load, e.preview = nil, nil
}

func (e *Entry) setClass(class transport.Class) {
	if class == e.class {
		return
	}
	e.class = class
	if l := e.load; l != nil {
		if l.order.SetClass(l.class()); l.asset != nil {
			l.asset.raise(class)
		}
		if l.done && e.scope.owner == nil {
			e.scope.st.Post(&e.task, class)
		}
	}
}

func (e *Entry) setShowing(a *asset) {
	if old := e.showing; old != nil {
		defer old.unref()
	}
	e.showing = a
}

// show makes a finished load visible. A failure leaves the last good value in place.
func (e *Entry) show() {
	l, s := e.load, e.scope
	shown := Shown{State: e.Shown().State, Product: e.Shown().Product, Err: l.err}
	if l.err == nil {
		shown = Shown{State: Ready}
		if l.asset != nil {
			shown.Product = l.asset.product
		}
		e.setShowing(l.asset)
		l.asset = nil
		s.st.Supply.Trace.Emit(probe.Event{Concept: e.concept, Stage: probe.Ready})
	} else if shown.State == Pending {
		shown.State = Failed
	}
	if l.err == nil && !l.standIn {
		delete(s.troubled, e)
	}
	s.endLoad(l)
	if e.load = nil; l.err == nil {
		e.endLoads()
	}
	e.publish(&shown)
}

// publish replaces what the game sees, and tells those who asked.
func (e *Entry) publish(shown *Shown) {
	old := e.shown.Swap(shown)
	e.count()
	if old.State == shown.State && old.Product == shown.Product && (old.Err == nil) == (shown.Err == nil) {
		return
	}
	for _, f := range e.notify {
		e.call(f)
	}
}

// call has Update call f: at the end of the change that is being shown, if there is one.
func (e *Entry) call(f func()) {
	st, tell := e.scope.st, func() {
		if state := e.Shown().State; state != Released && state != Pending {
			f()
		}
	}
	if st.showing {
		st.toTell = append(st.toTell, tell)
	} else {
		st.Post(&Task{Run: func(*Tick) bool { tell(); return false }}, min(e.class, transport.Normal))
	}
}

// Notify calls f in Update after each change of the value or the error, and once
// for what is there already.
func (e *Entry) Notify(f func()) {
	e.scope.st.mu.Lock()
	defer e.scope.st.mu.Unlock()
	if state := e.Shown().State; state != Released {
		if e.notify = append(e.notify, f); state != Pending {
			e.call(f)
		}
	}
}

// count keeps the scope's totals in step with the entry.
func (e *Entry) count() {
	state := e.Shown().State
	wanted := e.decoder != nil && state != Released && !e.stopped
	arrived := wanted && (state == Ready || state == Interim)
	e.scope.wanted += delta(e.wanted, wanted)
	e.scope.arrived += delta(e.arrived, arrived)
	e.wanted, e.arrived = wanted, arrived
}

func delta(was, is bool) int {
	switch {
	case was == is:
		return 0
	case is:
		return 1
	}
	return -1
}

// deliver is the entry's task.
func (e *Entry) deliver(*Tick) bool {
	e.scope.st.show(e.deliverLocked)
	return false
}

func (e *Entry) deliverLocked() {
	if p := e.preview; p != nil && p.done {
		if p.err == nil && e.showing == nil {
			e.setShowing(p.asset)
			e.publish(&Shown{State: Interim, Product: p.asset.product, Err: e.Shown().Err})
			p.asset = nil
		}
		e.scope.endLoad(p)
		e.preview = nil
	}
	switch l := e.load; {
	case l == nil || !l.done || l.staged:
	case e.scope.swapping() || e.scope.commitDue:
		e.scope.held = append(e.scope.held, e)
	default:
		e.show()
	}
}

// Wait returns the entry's product as soon as there is one, whether or not Update
// has shown it.
func (e *Entry) Wait(ctx context.Context) (Product, error) {
	st := e.scope.st
	defer workers.StandAside(ctx)()
	if owner := e.scope.owner; owner != nil {
		st.mu.Lock()
		e.observed = true
		st.mu.Unlock()
		defer owner.standAside()()
	}
	return e.wait(ctx)
}

func (e *Entry) wait(ctx context.Context) (Product, error) {
	st := e.scope.st
	for {
		st.mu.Lock()
		settled, shown, l := e.settled.Next(), e.Shown(), e.load
		product, err, over := shown.Product, shown.Err, l == nil && shown.State != Pending
		switch {
		case shown.State == Ready:
			err, over = nil, true
		case l != nil && l.done:
			if product, err, over = nil, l.err, true; l.asset != nil {
				product = l.asset.product
			}
		}
		st.mu.Unlock()
		if over && err != nil {
			return nil, err
		} else if over {
			return product, nil
		}
		select {
		case <-settled:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-st.Group.Context().Done():
			return nil, cache.ErrClosed
		}
	}
}

// Release gives up the entry's value before its scope closes.
func (e *Entry) Release() {
	e.scope.st.mu.Lock()
	defer e.scope.st.mu.Unlock()
	e.leaveToFocus()
	e.release()
}

// leaveToFocus keeps a download going that the scope's focus still asks for.
func (e *Entry) leaveToFocus() {
	switch s, state := e.scope, e.Shown().State; {
	case e.isJob() || state == Ready || state == Released:
	case slices.Contains(s.now, e.concept):
		s.load(e.concept, nil, transport.Urgent)
	case slices.Contains(s.soon, e.concept):
		s.load(e.concept, nil, transport.Background)
	}
}

func (e *Entry) release() {
	if e.Shown().State == Released {
		return
	}
	s := e.scope
	e.endLoads()
	e.notify = nil
	e.publish(released)
	e.setShowing(nil)
	delete(s.entries, e.entryKey)
	delete(s.troubled, e)
	s.st.withdraw(&e.task)
	e.settled.Fire()
}
