package handles

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

// A load is one attempt to bring an entry its asset.
type load struct {
	entry  *Entry
	ctx    context.Context
	cancel context.CancelFunc
	order  *locate.Order

	view   *view.View // that it is working for
	asset  *asset     // to which it holds a reference
	staged bool       // it replaces a value, together with others
	ended  bool

	done    bool
	err     error
	fetched bool // it got as far as decoding
	standIn bool // another variant served, because the right one would not come
}

func (e *Entry) newLoad() *load {
	st := e.scope.st
	l := &load{entry: e, order: st.Supply.NewOrder(e.class)}
	l.ctx, l.cancel = context.WithCancel(st.Group.Context())
	return l
}

// endLoad cancels a load, if there is one, and drops what it holds. The lock is held.
func (s *Scope) endLoad(l *load) {
	if l == nil || l.ended {
		return
	}
	l.ended = true
	l.cancel()
	l.dropAsset()
	s.unstage(l)
}

// class is at least normal for a replacement, since its whole scope waits for it.
func (l *load) class() transport.Class {
	if l.staged {
		return min(l.entry.class, transport.Normal)
	}
	return l.entry.class
}

func (l *load) dropAsset() {
	if a := l.asset; a != nil {
		l.asset = nil
		a.unref()
	}
}

// run is the load's goroutine. If the scope moves on meanwhile, it checks its result
// against the new view, and starts over if that wants something else.
func (l *load) run() {
	defer l.cancel()
	defer l.order.Cancel()
	e, st := l.entry, l.entry.scope.st
	if e.isJob() {
		l.settle(l.share(nil, assetKey{decoder: e.decoder}, locate.Copy{}), -1)
		return
	}
	var good *asset
	for {
		v, generation, err := e.scope.awaitBinding(l.ctx, e.concept)
		if err != nil {
			return
		}
		st.mu.Lock()
		l.view = v
		st.mu.Unlock()
		if good == nil || !st.isCurrent(good, v, e.concept) {
			err = l.produce(v)
		}
		if l.settle(err, generation) {
			return
		}
		st.mu.Lock()
		if good = l.asset; err != nil {
			good = nil
		}
		st.mu.Unlock()
	}
}

// produce downloads the concept and what it needs, and then has it decoded.
func (l *load) produce(v *view.View) error {
	e, st := l.entry, l.entry.scope.st
	l.fetched = false
	variant, resolveErr := v.Resolver.Resolve(e.concept)
	needs := make(chan error, 1)
	if resolveErr != nil || len(variant.Needs()) == 0 {
		needs <- nil
	} else if !st.Group.Go(func() { needs <- l.bringNeeds(v, variant.Needs()) }) {
		return cache.ErrClosed
	}
	if e.scope.interim && e.decoder != nil {
		l.startPreview(v)
	}
	c, err := st.Supply.Get(l.ctx, v, e.concept, l.order)
	if err == nil {
		err = <-needs
	}
	if err != nil || e.decoder == nil {
		return err
	}
	key := assetKey{identity{c.Digest, st.needsOf(v, e.concept)}, e.decoder}
	wanted, known := st.identityOf(v, e.concept)
	l.fetched, l.standIn = true, e.scope.follow && known && wanted != key.identity
	return l.share(v, key, c)
}

// bringNeeds succeeds if every dependency arrives, or has a stand-in.
func (l *load) bringNeeds(v *view.View, needs []string) error {
	sup := l.entry.scope.st.Supply
	b := sup.NewBatch()
	defer b.Close()
	b.Add(v, needs)
	err := b.Run(l.ctx, l.order)
	if err == nil || l.ctx.Err() != nil {
		return err
	}
	complete := true
	v.Closure(needs, func(need index.Variant) {
		if complete {
			_, missing := sup.Get(l.ctx, v, need.Concept(), nil)
			complete = missing == nil
		}
	})
	if complete {
		return nil
	}
	return err
}

// startPreview decodes a variant that is at hand, to show until the right one comes.
func (l *load) startPreview(v *view.View) {
	e, st := l.entry, l.entry.scope.st
	if state := e.Shown().State; state == Ready || state == Interim {
		return
	}
	c, ok := st.Supply.Interim(v, e.concept)
	st.mu.Lock()
	defer st.mu.Unlock()
	if !ok || l.ended || e.preview != nil {
		return
	}
	p := e.newLoad()
	e.preview = p
	st.Group.Go(func() {
		defer p.cancel()
		p.settle(p.share(v, assetKey{identity{c.Digest, st.needsOf(v, e.concept)}, e.decoder}, c), -1)
	})
}

// share gets the load a reference to a finished asset: one that exists and suits
// it, or else a new one.
func (l *load) share(v *view.View, key assetKey, c locate.Copy) error {
	e, st := l.entry, l.entry.scope.st
	unsuited := map[*asset]bool{}
	for {
		st.mu.Lock()
		if l.dropAsset(); l.ended {
			st.mu.Unlock()
			return context.Canceled
		}
		a := st.findAsset(key, unsuited)
		mine := a == nil
		if mine {
			a = st.newAsset(key, v, l, c)
		} else if owner := e.scope.owner; owner != nil && a.reaches(owner) {
			st.mu.Unlock()
			return errors.New("its decoder loads, in the end, the concept itself")
		}
		l.asset = a
		a.ref(l.class())
		st.mu.Unlock()

		select {
		case <-a.done:
		case <-l.ctx.Done():
			return context.Cause(l.ctx)
		}
		if mine || st.suits(a, v, e.concept) && l.standInsRemain(a, v) {
			l.standIn = l.standIn || e.scope.follow && len(a.standIns) > 0
			return a.err
		}
		unsuited[a] = true
	}
}

// standInsRemain tries again for the right variants of what a finished asset was made
// from, and reports whether none of them would come.
func (l *load) standInsRemain(a *asset, v *view.View) bool {
	return !slices.ContainsFunc(a.standIns, func(concept string) bool {
		c, err := a.st.Supply.Get(l.ctx, v, concept, l.order)
		return err == nil && c.Digest != a.reads[concept].digest
	})
}

// settle records the outcome, unless the scope has moved past that generation.
func (l *load) settle(err error, generation int) bool {
	e, s := l.entry, l.entry.scope
	st := s.st
	if err != nil && l.fetched && l.ctx.Err() == nil {
		st.Supply.Trace.Fail(e.concept, err)
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	if l.ended || st.Group.Context().Err() != nil {
		return true
	}
	if generation >= 0 && generation != s.generation {
		return false
	}
	if l.done, l.err = true, err; err != nil {
		if l.dropAsset(); !e.isJob() {
			l.err = view.Blame(e.concept, err)
		}
	}
	if l == e.load && (err != nil || l.standIn) {
		s.troubled[e] = struct{}{}
		e.planRetry(l)
	} else if l == e.load {
		e.retry = retryPlan{}
	}
	switch {
	case l.staged:
		s.finishStaged()
	case s.owner != nil || e.decoder == nil: // the game cannot see it
		e.deliverLocked()
	default:
		st.Post(&e.task, e.class)
	}
	e.settled.Fire()
	return true
}

// blocksSwap reports whether a replacement failed in a way that may pass. If its
// content is gone or broken, waiting would not help.
func (l *load) blocksSwap() bool {
	if l.fetched { // so the error is the decoder's, or that of something that it loaded
		return isOffline(l.err) || isRefusal(l.err) || errors.Is(l.err, cache.ErrDiskFull) || errors.Is(l.err, cache.ErrCorrupt)
	}
	return l.err != nil && !errors.Is(l.err, fs.ErrNotExist) && !errors.Is(l.err, index.ErrNoVariant)
}
