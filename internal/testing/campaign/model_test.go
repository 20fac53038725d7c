//go:build !js

package campaign

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/loader"
)

// A model is what a loader should show, while four goroutines use it at once: the
// game, an operator who changes the release and the language, a reader and a janitor.
type model struct {
	l       *loader.Loader
	host    *host
	kind    kind
	factory *factory

	ending, closing atomic.Bool
	reached         atomic.Uint32 // the worlds that the loader can have been in

	// Each of these belongs to one goroutine, until they have all ended.
	scopes   []*scopeModel
	release  int
	language string
	kept     bool

	keptWhole bool // the last Keep succeeded
}

type scopeModel struct {
	*loader.Scope
	follows bool
	handles map[loader.Handle[*value]]string
	fit     worlds // of everything that it has ever shown
	failed  bool   // a swap may be blocked, in which case new handles show beside old ones
}

var modelConcepts = append(members(bundles...), greeting, greeting, greeting)

func TestConcurrentUseAgreesWithTheModel(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	var seen tally
	for n := 0; n < rounds(16) && play(t, n, func(r *round) { playModel(r, h, &seen) }); n++ {
		h.ClearLog()
	}
	seen.report(t, "values", "sequences that came to rest", "sequences closed in mid-flight")
}

func playModel(r *round, h *host, seen *tally) {
	k := pick(r, built, locked)
	c := h.config(k, pick(r, "", "", r.TempDir()))
	c.Quota, c.MemoryBudget = pick[int64](r, 0, tightQuota*3/2), pick[int64](r, 0, 200_000)
	c.Workers, c.Connections = 1+r.IntN(3), pick(r, 0, 2)
	h.publish(k, 1)
	m := &model{l: r.open(c), host: h, kind: k, factory: newFactory(), release: 1, language: "en"}
	r.must("unlock", k.unlock(r.ctx, m.l))
	m.reached.Store(uint32(world(1, "en") | world(1, "de")))

	var wg sync.WaitGroup
	defer wg.Wait()
	defer m.ending.Store(true)
	for _, act := range []func(*round){m.operate, m.readAndCancel, m.tidy} {
		r := r.fork()
		wg.Go(func() {
			for !m.ending.Load() {
				time.Sleep(time.Duration(r.IntN(8000)) * time.Microsecond)
				act(r)
			}
		})
	}
	for range 300 {
		m.playTick(r)
	}
	if r.IntN(2) == 0 {
		seen.add("sequences that came to rest")
		m.ending.Store(true)
		wg.Wait()
		m.wantSettled(r)
	} else {
		seen.add("sequences closed in mid-flight")
	}
	m.closing.Store(true)
	r.must("close", m.l.Close())
	m.factory.wantEachReleasedOnce(r, seen)
	if s := m.l.Stats(); s.DecodedBytes != 0 || s.Jobs != 0 {
		r.Fatalf("after Close: %+v", s)
	}
}

// excuse fails the round, from any goroutine, unless the error is one that the model allows.
func (m *model) excuse(r *round, what string, err error) {
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, loader.ErrDiskFull):
	case m.closing.Load() && errors.Is(err, loader.ErrClosed):
	default:
		r.Errorf("%s: %v", what, err)
	}
}

func (m *model) operate(r *round) {
	switch roll := r.IntN(8); {
	case roll == 0 && m.release < releases:
		m.release++
		m.reached.Or(uint32(world(m.release, "en") | world(m.release, "de")))
		m.host.publish(m.kind, m.release)
		fallthrough
	case roll < 4:
		m.excuse(r, "refresh", m.l.Refresh(r.ctx))
	case roll < 6:
		m.language = pick(r, languages...)
		m.excuse(r, "set the profile", m.l.SetProfile(profile(m.language)))
	}
}

func (m *model) readAndCancel(r *round) {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer time.AfterFunc(time.Duration(r.IntN(5000))*time.Microsecond, cancel).Stop()
	priority := pick(r, loader.Urgent, loader.Normal, loader.Background)
	if r.IntN(4) == 0 {
		p := m.l.Prefetch(loader.Bundles(pick(r, bundles...)), priority)
		pick(r, p.Pause, p.Resume)()
		_ = p.Wait(ctx) // Err tells, below
		pick(r, p.Cancel, p.Resume)()
		m.excuse(r, "prefetch", p.Wait(r.ctx))
		return
	}
	concept := pick(r, modelConcepts...)
	data, err := m.l.Bytes(ctx, concept, priority)
	if m.excuse(r, "read", err); err == nil && worldsOf(concept, data)&worlds(m.reached.Load()) == 0 {
		r.Errorf("%s is %.24q", concept, data)
	}
}

func (m *model) tidy(r *round) {
	var err error
	switch r.IntN(8) {
	case 0, 1, 2:
		err = m.l.Keep(loader.Bundles(keptBundle)).Wait(r.ctx)
		m.kept, m.keptWhole = true, err == nil
	case 3:
		err, m.kept = m.l.Unkeep(r.ctx, loader.Bundles(keptBundle)), false
	case 4:
		bundle := pick(r, bundles...)
		_, err = m.l.Remove(r.ctx, loader.Bundles(bundle))
		m.kept = m.kept && bundle != keptBundle
	case 5, 6:
		_, err = m.l.Collect(r.ctx)
	case 7:
		_, err = m.l.Clear(r.ctx)
		m.kept = false
	}
	m.excuse(r, "tidy", err)
}

func (m *model) playTick(r *round) {
	for len(m.scopes) < 3 {
		options := pick(r, nil, []loader.ScopeOption{loader.Follow})
		m.scopes = append(m.scopes, &scopeModel{
			Scope: m.l.NewScope(options...), follows: options != nil, handles: map[loader.Handle[*value]]string{}, fit: anyWorld,
		})
	}
	at := r.IntN(len(m.scopes))
	s, concept := m.scopes[at], pick(r, modelConcepts...)
	switch roll := r.IntN(100); {
	case roll < 35:
		s.handles[loader.Load(s.Scope, concept, pick(r, m.factory.decoders...), pick(r, loader.Urgent, loader.Normal, loader.Background))] = concept
	case roll < 40:
		s.handles[loader.Load(s.Scope, concept, m.factory.decoders[0], loader.LatestOnly("preview"))] = concept
	case roll < 45:
		s.Focus([]string{concept}, []string{pick(r, modelConcepts...)})
	case roll < 65:
		for h, name := range s.handles {
			if name == concept {
				h.Release()
				delete(s.handles, h)
			}
		}
	case roll < 67:
		s.Close()
		m.scopes = slices.Delete(m.scopes, at, at+1)
	case roll < 70:
		s.Retry()
	default:
		time.Sleep(time.Millisecond)
	}
	m.update(r)
}

// update runs one Update, and checks that no scope mixes releases or languages.
func (m *model) update(r *round) {
	m.l.Update(pick(r, 0, 0, time.Millisecond))
	for _, s := range m.scopes {
		if s.follows {
			s.fit = anyWorld
		}
		for h, concept := range s.handles {
			if err := h.Err(); err != nil && !errors.Is(err, loader.ErrSuperseded) {
				m.excuse(r, "load", err)
				s.failed = true
			}
			if v, ready := h.Get(); ready {
				s.fit &= r.worldsOf(concept, v)
			}
		}
		if s.fit&worlds(m.reached.Load()) == 0 && (!s.follows || !s.failed) {
			r.Fatalf("a scope (following: %v) mixes releases or languages: %s", s.follows, s)
		}
	}
}

func (s *scopeModel) String() (text string) {
	for h := range s.handles {
		if v, ready := h.Get(); ready {
			text += fmt.Sprintf("%.16q ", v.data)
		}
	}
	return text
}

// wantSettled checks that, left in peace, every handle gets its value, following scopes
// reach the last release and language, and what is kept can be read offline.
func (m *model) wantSettled(r *round) {
	for _, s := range m.scopes {
		s.Focus(nil, nil)
		for h, concept := range s.handles {
			// Retained files count against the quota, so not everything can show at once.
			if h.State() != loader.Ready || len(content(concept, 1, "en")) > 50_000 {
				h.Release()
				delete(s.handles, h)
			}
		}
		s.handles[loader.Load(s.Scope, greeting, m.factory.decoders[2])] = greeting
	}
	r.eventually("the last refresh", func() error {
		m.update(r)
		return m.l.Refresh(r.ctx)
	})
	r.eventually("coming to rest", func() error {
		m.update(r)
		for _, s := range m.scopes {
			if s.failed {
				s.Retry()
			}
			if !s.Ready() || s.follows && s.fit&world(m.release, m.language) == 0 {
				return fmt.Errorf("a scope (following: %v) shows %s for release %d in %s: %w", s.follows, s, m.release, m.language, s.Err())
			}
		}
		return nil
	})
	if kept, err := m.l.Kept(r.ctx); err != nil || m.kept != (len(kept.Bundles) == 1) {
		r.Fatalf("kept: %q, %v; want the bundle kept: %v", kept.Bundles, err, m.kept)
	}
	if m.kept && m.keptWhole {
		m.l.SetOffline(true)
		r.want("offline", m.l, m.release, members(keptBundle))
	}
}
