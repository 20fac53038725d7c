package handles

import (
	"context"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A Scope owns entries.
type Scope struct {
	manager *Manager
	id      int
	owner   *sharedValue // the value whose decoder loads through it, or nil
	follow  bool
	interim bool

	closed      bool
	delivered   bool       // the game has had content from it
	view        *view.View // nil until first use
	onRetry     *view.View // a newer one, for want of which its file system has failed
	releaseView func()
	entries     map[entryKey]*Entry
	repeats     []*Repeat
	now, soon   []string // as last given to Focus

	// failing holds the entries that have failed, or that show a stand-in.
	failing map[*Entry]struct{}

	// wanted counts the entries that the game is waiting for or has, and arrived those it has.
	wanted, arrived int

	swapState
}

type entryKey struct {
	concept string
	decoder *Decoder // nil only downloads
}

// NewScope returns an empty scope. With follow, it moves to each new view. With interim, its
// entries show a local variant while the right one downloads.
func (m *Manager) NewScope(follow, interim bool) *Scope {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.newScope()
	m.lastScope++
	s.id, s.follow, s.interim = m.lastScope, follow || m.followAll, interim
	if !s.closed {
		m.scopes[s] = struct{}{}
	}
	return s
}

func (m *Manager) newScope() *Scope {
	s := &Scope{manager: m, closed: m.closed, entries: map[entryKey]*Entry{}, failing: map[*Entry]struct{}{}}
	s.commitTask.Run = func(*Tick) bool {
		m.apply(s.commit)
		return false
	}
	return s
}

// Load returns the entry for a concept and a decoder, and starts it if need be. inSlot
// says that the caller named a slot, and so accepts that the entry may be superseded.
func (s *Scope) Load(concept string, d *Decoder, class transport.Class, inSlot, stream bool) *Entry {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	if s.owner != nil {
		class = min(class, s.owner.class)
	}
	e := s.load(concept, d, class)
	e.slotless = e.slotless || !inSlot
	e.streams = e.streams || stream
	return e
}

func (s *Scope) load(concept string, d *Decoder, class transport.Class) *Entry {
	key := entryKey{concept, d}
	if e := s.entries[key]; e != nil {
		e.setClass(min(class, e.class))
		if e.stopped {
			e.start()
		}
		return e
	}
	e := &Entry{scope: s, entryKey: key, class: class}
	e.task.Run = e.deliver
	if s.closed {
		e.status.Store(released)
		return e
	}
	e.status.Store(pending)
	s.entries[key] = e
	if s.view == nil && !e.isJob() {
		if v := s.manager.views.TryView(); v != nil {
			s.setView(v)
		}
	}
	e.start()
	return e
}

func (s *Scope) setView(v *view.View) {
	if s.releaseView != nil {
		s.releaseView()
	}
	s.view, s.onRetry, s.releaseView = v, nil, s.manager.views.Use(v)
}

// View returns the scope's view, and binds it if this is its first use. It fails
// if there is no index.
func (s *Scope) View(ctx context.Context) (*view.View, error) {
	v, _, err := s.bind(ctx)
	return v, err
}

// ViewOnShow is View, but during a swap it returns the view from which the entries' values are.
func (s *Scope) ViewOnShow(ctx context.Context) (*view.View, error) {
	s.manager.mu.Lock()
	shown, inSwap := s.onShow, s.arrived > 0 && !s.closed && (s.swapping() || len(s.replacements) > 0)
	s.manager.mu.Unlock()
	if shown != nil && inSwap {
		return shown, nil
	}
	return s.View(ctx)
}

func (s *Scope) bind(ctx context.Context) (v *view.View, generation int, err error) {
	m := s.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if s.view == nil && !s.closed {
		m.mu.Unlock()
		_, err := m.views.View(ctx, view.Selection{})
		m.mu.Lock()
		if err != nil {
			return nil, 0, err
		}
		if s.view == nil && !s.closed {
			s.setView(m.views.TryView())
		}
	}
	if s.closed {
		return nil, 0, cache.ErrClosed
	}
	return s.view, s.generation, nil
}

// awaitBinding is bind for a handle, which stays pending while there is no index.
func (s *Scope) awaitBinding(ctx context.Context) (*view.View, int, error) {
	for {
		changed := s.manager.viewChanged.Next()
		v, generation, err := s.bind(ctx)
		if err == nil || !workers.Sleep(ctx, workers.Forever, changed) {
			return v, generation, err
		}
	}
}

// Focus says what is needed now and soon. Every other download of the scope stops.
func (s *Scope) Focus(now, soon []string) {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	if s.closed || s.now != nil && slices.Equal(now, s.now) && slices.Equal(soon, s.soon) {
		return
	}
	s.now, s.soon = append([]string{}, now...), slices.Clone(soon)
	classes := make(map[string]transport.Class, len(now)+len(soon))
	for _, concept := range soon {
		classes[concept] = transport.Background
	}
	for _, concept := range now {
		classes[concept] = transport.Urgent
	}
	held := map[string]bool{}
	for _, e := range s.entries {
		class, named := classes[e.concept]
		switch {
		case e.isJob():
		case named:
			held[e.concept] = true
			e.setClass(class)
			if e.stopped {
				e.start()
			}
		case e.decoder == nil:
			e.release()
		case e.value == nil && !e.stopped && (e.load == nil || !e.load.done || e.load.err != nil):
			e.stop(nil)
		}
	}
	for _, concept := range slices.Concat(now, soon) {
		if !held[concept] {
			s.load(concept, nil, classes[concept])
		}
	}
}

// Retry starts again every entry that has failed. If one needs a newer index, or
// the scope's file system does, the scope moves to that.
func (s *Scope) Retry() {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	if s.onRetry != nil && s.view != nil {
		s.moveTo(s.onRetry)
	}
	for e := range s.failing {
		if e.load == nil || e.load.done {
			e.start()
			e.load.retried = true
		}
	}
}

// Progress returns how many entries show a value, and how many should.
func (s *Scope) Progress() (arrived, wanted int) {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	return s.arrived, s.wanted
}

// Err returns the error of the failed entry whose concept sorts first, or nil. While the
// entries wait for an index, it returns why there is none.
func (s *Scope) Err() error {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	if s.view == nil && s.wanted > s.arrived && s.manager.views.TryView() == nil {
		if err := s.manager.views.RefreshErr(); err != nil {
			return err
		}
	}
	var first *Entry
	for e := range s.failing {
		if e.decoder != nil && e.Status().Err != nil && (first == nil || e.concept < first.concept) {
			first = e
		}
	}
	if first == nil {
		return nil
	}
	return first.Status().Err
}

// Close releases every entry.
func (s *Scope) Close() {
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	s.close()
}

func (s *Scope) close() {
	if s.closed {
		return
	}
	s.closed = true
	for _, e := range s.entries {
		e.release()
	}
	for len(s.repeats) > 0 {
		s.repeats[0].stop()
	}
	if s.releaseView != nil {
		s.releaseView()
	}
	s.view, s.onRetry, s.waiting = nil, nil, nil
	s.manager.withdraw(&s.commitTask)
	delete(s.manager.scopes, s)
}
