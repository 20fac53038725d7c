package handles

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

// A load is one attempt to get an entry's value.
type load struct {
	entry    *Entry
	ctx      context.Context
	cancel   context.CancelFunc
	requests *download.RequestSet

	view        *view.View   // the view in which it looks the concept up
	value       *sharedValue // to which it holds a reference
	replacement bool         // it is part of a swap: see swapState
	retried     bool         // the game has asked for it with Retry
	previewed   bool         // a preview from the release on show has been started for it
	ended       bool         // endLoad has been called

	done    bool // the fields below hold its result
	err     error
	fetched bool // it got as far as decoding
	standIn bool // another variant served, because the right one could not be downloaded
}

func (e *Entry) newLoad() *load {
	m := e.scope.manager
	return &load{entry: e, ctx: m.events.StartRequest(m.group.Context()), cancel: func() {}, requests: m.locator.NewRequestSet(e.class)}
}

// startPreview runs a load whose value shows until that of the entry's own load does. The lock is held.
func (e *Entry) startPreview(work func(*load) error) {
	p := e.newLoad()
	e.preview = p
	p.spawn(func() { p.recordResult(work(p), anyGeneration) })
}

// spawn gives the load a goroutine, and a context that ends with the load. The lock is held.
func (l *load) spawn(work func()) {
	ctx, cancel := context.WithCancel(l.ctx)
	release := l.cancel
	l.ctx, l.cancel = ctx, cancel
	l.entry.scope.manager.group.Go(func() {
		defer release()
		defer cancel()
		defer l.requests.Cancel()
		work()
	})
}

// endLoad cancels a load, if there is one, and drops what it holds. The lock is held.
func (s *Scope) endLoad(l *load) {
	if l == nil || l.ended {
		return
	}
	l.ended = true
	l.cancel()
	l.dropValue()
	s.removeReplacement(l)
}

// class is at least normal for a replacement, since its whole scope waits for it.
func (l *load) class() transport.Class {
	if l.replacement {
		return min(l.entry.class, transport.Normal)
	}
	return l.entry.class
}

func (l *load) dropValue() {
	if val := l.value; val != nil {
		l.value = nil
		val.unref()
	}
}

// An attempt is the outcome of a load in one view.
type attempt struct {
	view       *view.View
	generation int
	err        error
}

// run is the goroutine of a load that has to wait. first is an attempt that has been made already, or
// nil. If the scope's view changes meanwhile, it checks its result against the new view, and starts
// again if the concept has other content there.
func (l *load) run(first *attempt) {
	e, m := l.entry, l.entry.scope.manager
	if e.isJob() {
		l.recordResult(l.acquireValue(nil, valueKey{decoder: e.decoder}, locate.Copy{}), anyGeneration)
		return
	}
	var good *sharedValue
	for a := first; ; a = nil {
		if a == nil {
			v, generation, err := e.scope.awaitBinding(l.ctx)
			if err != nil {
				return
			}
			m.mu.Lock()
			l.view = v
			m.mu.Unlock()
			if good == nil || !m.isCurrent(good, v, e.concept) {
				err = l.downloadAndDecode(v)
			}
			a = &attempt{v, generation, err}
		}
		if good = nil; a.err == nil {
			m.views.NoteRead(a.view)
		} else if e.scope.moveOn(l.ctx, a.view, e.concept, a.err, l) {
			continue
		}
		if l.recordResult(a.err, a.generation) {
			return
		}
		if a.err == nil {
			m.mu.Lock()
			good = l.value
			m.mu.Unlock()
		}
	}
}

// downloadAndDecode downloads the concept and what it needs, and then has it decoded.
func (l *load) downloadAndDecode(v *view.View) error {
	e, m := l.entry, l.entry.scope.manager
	l.fetched = false
	variant, resolveErr := v.Resolver.Resolve(e.concept)
	needs := make(chan error, 1)
	if resolveErr != nil || len(variant.Needs()) == 0 {
		needs <- nil
	} else {
		started := m.group.Go(func() { needs <- m.locator.DownloadNeeds(l.ctx, v, variant.Needs(), l.requests) })
		if !started {
			return cache.ErrClosed
		}
	}
	if e.scope.interim && e.decoder != nil {
		l.previewInterim(v)
	}
	c, err := l.getCopy(v)
	if err == nil {
		err = <-needs
	}
	if err == nil && l.replacesRightVariant() && c.AwaitsHost() {
		err = c.Reason // what the player sees now is better than a third language
	}
	if err != nil || e.decoder == nil {
		return err
	}
	key := valueKey{identity{c.Digest, m.needsOf(v, e.concept)}, e.decoder, v.ScaleOf(e.concept, c.Digest)}
	wanted, known := m.identityOf(v, e.concept)
	l.fetched, l.standIn = true, e.scope.follow && (c.Reason != nil || known && wanted != key.identity)
	return l.acquireValue(v, key, c)
}

// getCopy waits for the concept's content, unless the decoder can stream it.
func (l *load) getCopy(v *view.View) (locate.Copy, error) {
	e, m := l.entry, l.entry.scope.manager
	m.mu.Lock()
	streams, class := e.streams, l.class()
	m.mu.Unlock()
	if streams {
		if c, ok := m.locator.GetStream(l.ctx, v, e.concept, class); ok {
			return c, nil
		}
	}
	return m.locator.Get(l.ctx, v, e.concept, l.requests)
}

// previewInterim decodes a variant that is local, to show until the right one comes.
func (l *load) previewInterim(v *view.View) {
	e, m := l.entry, l.entry.scope.manager
	if state := e.Status().State; state == Ready || state == Interim {
		return
	}
	c, ok := m.locator.Interim(v, e.concept)
	m.mu.Lock()
	defer m.mu.Unlock()
	if !ok || l.ended || e.preview != nil {
		return
	}
	e.startPreview(func(p *load) error {
		return p.acquireValue(v, valueKey{identity{c.Digest, m.needsOf(v, e.concept)}, e.decoder, v.ScaleOf(e.concept, c.Digest)}, c)
	})
}

func (l *load) replacesRightVariant() bool {
	m := l.entry.scope.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	return l.replacement && !l.entry.showsStandIn
}

// acquireValue gets the load a reference to a finished value: one that exists and suits
// it, or else a new one.
func (l *load) acquireValue(v *view.View, key valueKey, c locate.Copy) error {
	e, m := l.entry, l.entry.scope.manager
	unsuited := map[*sharedValue]bool{}
	for {
		m.mu.Lock()
		l.dropValue()
		if l.ended {
			m.mu.Unlock()
			return context.Canceled
		}
		val := m.findValue(key, unsuited)
		mine := val == nil
		if mine {
			val = m.newValue(key, v, l, c)
		} else if owner := e.scope.owner; owner != nil && val.dependsOn(owner) {
			m.mu.Unlock()
			return errors.New("its decoder loads, in the end, the concept itself")
		}
		l.value = val
		val.ref(l.class())
		m.mu.Unlock()

		select {
		case <-val.done:
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		}
		if mine || m.isReusable(val, v, e.concept) && l.standInsRemain(val, v) {
			l.standIn = l.standIn || e.scope.follow && len(val.standIns) > 0
			return val.err
		}
		unsuited[val] = true
	}
}

// standInsRemain is for a finished value whose decoder read stand-ins. It tries again to
// download the right variants, and reports true if it gets none of them.
func (l *load) standInsRemain(val *sharedValue, v *view.View) bool {
	return !slices.ContainsFunc(val.standIns, func(concept string) bool {
		c, err := val.manager.locator.Get(l.ctx, v, concept, l.requests)
		return err == nil && c.Digest != val.reads[concept].digest
	})
}

// anyGeneration is for a result that does not depend on the scope's view.
const anyGeneration = -1

// recordResult records the load's outcome, and arranges for it to be shown. It reports false,
// and records nothing, if the scope's content has changed since that generation.
func (l *load) recordResult(err error, generation int) bool {
	e, s := l.entry, l.entry.scope
	m := s.manager
	if err != nil && l.fetched && l.ctx.Err() == nil {
		m.decodeFailed.Store(true)
		m.events.Fail(e.concept, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if l.ended || m.group.Context().Err() != nil {
		return true
	}
	if generation != anyGeneration && generation != s.generation {
		return false
	}
	l.record(err)
	return true
}

// record is recordResult for an outcome that counts. The lock is held.
func (l *load) record(err error) {
	e, s := l.entry, l.entry.scope
	l.done, l.err = true, err
	if err != nil {
		l.dropValue()
		if !e.isJob() {
			l.err = view.ForConcept(e.concept, err)
		}
	}
	if l == e.load && (err != nil || l.standIn) {
		s.failing[e] = struct{}{}
		e.planRetry(l)
	} else if l == e.load {
		e.retry = retryPlan{}
	}
	switch {
	case l.replacement:
		s.finishReplacement()
	case s.owner != nil || e.decoder == nil: // the game cannot see it
		e.deliverLocked()
	default:
		s.manager.Post(&e.task, e.class)
	}
	e.loadEnded.Fire()
}

// blocksSwap reports whether a replacement failed for a reason that may be temporary, so that
// the swap should wait. If the concept is gone or cannot be decoded, waiting would not help.
func (l *load) blocksSwap() bool {
	if l.fetched { // so the error is the decoder's, or that of something that it loaded
		return mayPass(l.err) || errors.Is(l.err, transport.ErrNotFound) || errors.Is(l.err, cache.ErrCorrupt)
	}
	return l.err != nil && !errors.Is(l.err, fs.ErrNotExist) && !errors.Is(l.err, index.ErrNoVariant)
}
