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
	status    atomic.Pointer[Status]
	loadEnded workers.Signal // a load has ended
	task      Task

	class        transport.Class
	value        *sharedValue
	load         *load // under way, or done and not yet shown
	preview      *load // of an interim variant
	stopped      bool  // Focus or Supersede ended its load; a later Load or Focus starts it again
	observed     bool  // a decoder has waited for it, and so knows its error
	slotless     bool  // a caller has loaded it without naming a slot, so Supersede leaves it alone
	streams      bool  // its decoder starts before the content has arrived
	showsStandIn bool  // its value is of another variant than the player's
	onChange     []func()
	retry        retryPlan

	// Whether it is counted in Scope.wanted and Scope.arrived.
	wanted, arrived bool
}

// Status returns what the game sees. It neither locks nor allocates.
func (e *Entry) Status() *Status { return e.status.Load() }

func (e *Entry) isJob() bool { return e.decoder != nil && e.decoder.Job }

// start begins a new load, and cancels the previous one. The lock is held.
func (e *Entry) start() {
	s, old := e.scope, e.load
	wasStopped := e.stopped
	e.load, e.stopped = nil, false
	if wasStopped {
		e.publish(pending)
	}
	l := e.newLoad()
	s.endLoad(old)
	e.load = l
	if e.Status().State == Ready {
		s.addReplacement(l)
	}
	e.updateCounts()
	s.manager.enqueue(l)
}

// stop ends the load of an entry that has no value yet. Without an error it stays pending.
func (e *Entry) stop(err error) {
	e.endLoads()
	e.stopped = true
	delete(e.scope.failing, e)
	status := pending
	if err != nil {
		status = &Status{State: Failed, Err: view.ForConcept(e.concept, err)}
	}
	e.publish(status)
	e.setValue(nil) // only now, so that the callbacks are queued before the release
	e.loadEnded.Fire()
}

// Supersede fails the entry with err, because the game has asked for another concept in the
// same slot. It does nothing if the entry is ready, or was also loaded without a slot.
func (e *Entry) Supersede(err error) {
	e.scope.manager.mu.Lock()
	defer e.scope.manager.mu.Unlock()
	if state := e.Status().State; state != Ready && state != Released && !e.slotless {
		e.continueForFocus()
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
		l.requests.SetClass(l.class())
		if l.value != nil {
			l.value.raise(class)
		}
		if l.done && e.scope.owner == nil {
			e.scope.manager.Post(&e.task, class)
		}
	}
}

func (e *Entry) setValue(val *sharedValue) {
	if old := e.value; old != nil {
		defer old.unref()
	}
	e.value = val
}

// show makes a finished load visible. A failure leaves the last good value in place.
func (e *Entry) show() {
	l, s := e.load, e.scope
	status := Status{State: e.Status().State, Decoded: e.Status().Decoded, Err: l.err}
	if l.err == nil {
		status = Status{State: Ready}
		if l.value != nil {
			status.Decoded = l.value.decoded
		}
		e.setValue(l.value)
		e.showsStandIn = l.standIn
		l.value = nil
		s.manager.events.Emit(probe.Event{Concept: e.concept, Stage: probe.Ready})
	} else if status.State == Pending {
		status.State = Failed
	}
	if l.err == nil && !l.standIn {
		delete(s.failing, e)
	}
	s.endLoad(l)
	e.load = nil
	if l.err == nil {
		e.endLoads()
	}
	e.publish(&status)
}

// publish replaces what the game sees, and queues the callbacks if that is a change.
func (e *Entry) publish(status *Status) {
	old := e.status.Swap(status)
	e.scope.delivered = e.scope.delivered || status.Decoded != nil && !e.isJob()
	e.updateCounts()
	if old.State == status.State && old.Decoded == status.Decoded && (old.Err == nil) == (status.Err == nil) {
		return
	}
	for _, f := range e.onChange {
		e.queueCallback(f)
	}
}

// queueCallback has Update call f. During Manager.apply, f runs right after the change.
// At other times it gets a task of its own.
func (e *Entry) queueCallback(f func()) {
	m, call := e.scope.manager, func() {
		if state := e.Status().State; state != Released && state != Pending {
			f()
		}
	}
	if m.applying {
		m.callbacks = append(m.callbacks, call)
	} else {
		m.Post(&Task{Run: func(*Tick) bool { call(); return false }}, min(e.class, transport.Normal))
	}
}

// Notify calls f in Update whenever the value changes, or an error appears or goes away.
// If the entry already has a value or an error, f is called once for that too.
func (e *Entry) Notify(f func()) {
	e.scope.manager.mu.Lock()
	defer e.scope.manager.mu.Unlock()
	if state := e.Status().State; state != Released {
		e.onChange = append(e.onChange, f)
		if state != Pending {
			e.queueCallback(f)
		}
	}
}

// updateCounts keeps the scope's totals in step with the entry.
func (e *Entry) updateCounts() {
	state := e.Status().State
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

// deliver shows the entry's finished load or preview, in Update.
func (e *Entry) deliver(*Tick) bool {
	e.scope.manager.apply(e.deliverLocked)
	return false
}

func (e *Entry) deliverLocked() {
	if p := e.preview; p != nil && p.done {
		if l := e.load; p.err == nil && l != nil && l.previewed && l.value == p.value {
			e.show() // it is the same in both releases
			return
		}
		if p.err == nil && e.value == nil {
			e.setValue(p.value)
			e.publish(&Status{State: Interim, Decoded: p.value.decoded, Err: e.Status().Err})
			p.value = nil
		}
		e.scope.endLoad(p)
		e.preview = nil
	}
	switch l := e.load; {
	case l == nil || !l.done || l.replacement:
	case e.scope.swapping() || e.scope.commitDue:
		e.scope.waiting = append(e.scope.waiting, e)
	case e.scope.showsOtherRelease() && e.decoder != nil && !e.isJob():
		e.scope.waiting = append(e.scope.waiting, e)
		l.previewFrom(e.scope.onShow)
	default:
		e.show()
	}
}

// Wait returns the entry's value as soon as there is one, whether or not Update
// has shown it.
func (e *Entry) Wait(ctx context.Context) (Decoded, error) {
	m := e.scope.manager
	defer workers.ReleaseSlot(ctx)()
	if owner := e.scope.owner; owner != nil {
		m.mu.Lock()
		e.observed = true
		m.mu.Unlock()
		defer owner.releaseSlot()()
	}
	return e.wait(ctx)
}

func (e *Entry) wait(ctx context.Context) (Decoded, error) {
	m := e.scope.manager
	for {
		m.mu.Lock()
		loadEnded, status, l := e.loadEnded.Next(), e.Status(), e.load
		decoded, err, over := status.Decoded, status.Err, l == nil && status.State != Pending
		switch {
		case status.State == Ready:
			err, over = nil, true
		case l != nil && l.done:
			decoded, err, over = nil, l.err, true
			if l.value != nil {
				decoded = l.value.decoded
				e.scope.delivered = e.scope.delivered || !e.isJob()
			}
		}
		m.mu.Unlock()
		if over && err != nil {
			return nil, err
		} else if over {
			return decoded, nil
		}
		select {
		case <-loadEnded:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-m.group.Context().Done():
			return nil, cache.ErrClosed
		}
	}
}

// Release gives up the entry's value before its scope closes.
func (e *Entry) Release() {
	e.scope.manager.mu.Lock()
	defer e.scope.manager.mu.Unlock()
	e.continueForFocus()
	e.release()
}

// continueForFocus is called before the entry's load is ended. If the last Focus named the
// concept, it adds an entry with no decoder, so that the download goes on.
func (e *Entry) continueForFocus() {
	switch s, state := e.scope, e.Status().State; {
	case e.isJob() || state == Ready || state == Released:
	case slices.Contains(s.now, e.concept):
		s.load(e.concept, nil, transport.Urgent)
	case slices.Contains(s.soon, e.concept):
		s.load(e.concept, nil, transport.Background)
	}
}

func (e *Entry) release() {
	if e.Status().State == Released {
		return
	}
	s := e.scope
	e.endLoads()
	e.onChange = nil
	e.publish(released)
	e.setValue(nil)
	delete(s.entries, e.entryKey)
	delete(s.failing, e)
	s.manager.withdraw(&e.task)
	e.loadEnded.Fire()
}
