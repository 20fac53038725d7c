package indexes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// TryView returns the current view, or nil if there is none yet. It never waits.
func (s *Set) TryView() *view.View {
	select {
	case <-s.ready:
		return s.view.Load()
	default:
		return nil
	}
}

// EarlyView is like TryView, but may return a view whose index is still being read. Lookups
// in it can block and fail. After any failure, ask [Set.View] and try again.
func (s *Set) EarlyView() *view.View {
	if v := s.early.Load(); v != nil {
		return v
	}
	return s.TryView()
}

// LocalView returns the current view, or nil. It waits for the disk, and not for the network.
func (s *Set) LocalView() *view.View {
	if err := s.wait(context.Background(), s.loaded); err != nil {
		return nil
	}
	return s.view.Load()
}

// CachedView is LocalView for the game's own reads. It waits like any request if the game may not
// work with what the device has.
func (s *Set) CachedView() *view.View {
	if s.LocalView() != nil {
		if d := s.copyOfState().doubt; d == noDoubt || d == crashed || d == olderThanProgram {
			_ = s.wait(context.Background(), s.ready) // LocalView notices a Close
		}
	}
	return s.LocalView()
}

// PendingView returns a view of the pending index, or nil.
func (s *Set) PendingView() *view.View {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.retained.Pending == nil {
		return nil
	}
	return s.state.viewOf(s.state.pending, time.Now(), s.retained.Pending)
}

// newestView returns a view of the index for requests that the current one cannot serve, or nil.
func (s *Set) newestView() *view.View {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.viewOf(s.state.newest(), time.Now(), s.view.Load(), s.retained.Pending)
}

// View returns the current view. If there is no index yet, it waits for a refresh and returns its
// error. If the view lacks one of the names, a refresh that is under way gets a moment, and the
// newest index serves if it has them all.
func (s *Set) View(ctx context.Context, names view.Selection) (*view.View, error) {
	if err := s.wait(ctx, s.ready); err != nil {
		return nil, err
	}
	v := s.view.Load()
	if v == nil {
		return s.firstView(ctx)
	}
	if !v.Lacks(names) {
		return v, context.Cause(ctx)
	}
	if err := s.awaitNews(ctx); err != nil {
		return nil, err
	}
	if v = s.view.Load(); v.Lacks(names) {
		if newest := s.newestView(); !newest.Lacks(names) {
			v = newest
		}
	}
	return v, nil
}

// awaitNews waits for the refresh that is under way, if there is one. Only the first request waits
// for a slow one, so that a game which probes for many optional files is delayed once.
func (s *Set) awaitNews(ctx context.Context) error {
	first, began := s.copyOfState(), time.Now()
	number := min(first.ended+1, first.requested)
	for {
		changed := s.changed.Next()
		s.mu.Lock()
		left := s.state.patience(noDoubt) - time.Since(began)
		if left <= 0 {
			s.waitedFor = max(s.waitedFor, number)
		}
		over := max(s.state.ended, s.waitedFor) >= number
		s.mu.Unlock()
		if over {
			return nil
		}
		limited, cancel := context.WithTimeout(ctx, left)
		err := s.wait(limited, changed)
		cancel()
		if err != nil && (ctx.Err() != nil || errors.Is(err, cache.ErrClosed)) {
			return err
		}
	}
}

// Newer is for a request for a concept that has failed with err in a view. If the view lacks the
// concept, or its object has left the host, Newer waits for a refresh, and returns a view of the
// newest index if that may do better. Otherwise it returns nil. The concept may be a folder.
func (s *Set) Newer(ctx context.Context, v *view.View, concept string, err error) *view.View {
	if err == nil || s.wait(ctx, s.ready) != nil {
		return nil
	}
	names := view.Selection{Concepts: []string{concept}}
	if !v.Lacks(names) {
		return s.AfterPrune(ctx, v, names, err)
	}
	defer workers.ReleaseSlot(ctx)()
	newest, err := s.View(ctx, names)
	if err != nil {
		return nil
	}
	if !newest.Lacks(names) {
		return newest
	}
	if newest = s.newestView(); newest.HasFolder(concept) && !v.HasFolder(concept) {
		return newest
	}
	return nil
}

// AfterPrune is Newer for any names that the view has.
func (s *Set) AfterPrune(ctx context.Context, v *view.View, names view.Selection, err error) *view.View {
	if !download.MayHaveLeft(err) {
		return nil
	}
	// A captive portal gives wrong answers too, but then also for the head.
	doubtful := !errors.Is(err, transport.ErrNotFound) || errors.Is(err, transport.ErrIntercepted)
	defer workers.ReleaseSlot(ctx)()
	newer := func() *view.View {
		if newest := s.newestView(); newest != nil && newest.Digest != v.Digest && !newest.Lacks(names) {
			return newest
		}
		return nil
	}
	st := s.copyOfState()
	if known := newer(); known != nil && !doubtful || st.activation == Pinned || st.address.IsZero() {
		return known
	}
	if st.fetch == idle {
		st = s.post(refreshRequested{})
	}
	number := st.requested
	if err := s.await(ctx, func(now state, _ endRefresh) bool { st = now; return st.fetched >= number }); err != nil || doubtful && st.fetchErr != nil {
		return nil
	}
	return newer()
}

// MayBePruned reports whether Newer may have another object for a concept than a view has: the
// newest index has, or the host has yet to name that index. It never waits for the network.
func (s *Set) MayBePruned(v *view.View, concept string) bool {
	if st := s.copyOfState(); st.fetched == 0 {
		return s.updatable && st.activation == Automatic
	}
	newest := s.newestView()
	return newest != nil && newest.Digest != v.Digest && !v.SameObject(newest, concept)
}

// NoteRead says that the game is reading from a view. It never waits.
func (s *Set) NoteRead(v *view.View) {
	if s.lastRead.Load() != v.Snapshot {
		s.lastRead.Store(v.Snapshot)
	}
}

// Use makes the cache keep what a view's index names, until done is called. It never waits.
func (s *Set) Use(v *view.View) (done func()) { return s.keeper.Use(v) }

// firstView returns as soon as there is a view, or with the error of a refresh that has brought none.
func (s *Set) firstView(ctx context.Context) (v *view.View, _ error) {
	st := s.copyOfState()
	if st.ended == st.requested {
		st = s.post(refreshRequested{})
	}
	var failure error
	if err := s.await(ctx, func(_ state, last endRefresh) bool {
		v, failure = s.view.Load(), last.err
		return v != nil || last.number > st.ended
	}); err != nil || v != nil {
		return v, err
	}
	return nil, fmt.Errorf("there is no index yet: %w", failure)
}

// AwaitView waits until there is a view, however many refreshes fail.
func (s *Set) AwaitView(ctx context.Context) (*view.View, error) {
	err := s.await(ctx, func(state, endRefresh) bool { return s.TryView() != nil })
	return s.TryView(), err
}

// await waits until a condition holds. That is called under the lock.
func (s *Set) await(ctx context.Context, holds func(state, endRefresh) bool) error {
	for {
		changed := s.changed.Next()
		s.mu.Lock()
		done := holds(s.state, s.lastRefresh)
		s.mu.Unlock()
		if done && s.group.Context().Err() == nil {
			return nil
		}
		if err := s.wait(ctx, changed); err != nil {
			return err
		}
	}
}

// wait waits until done is closed, ctx ends or the loader closes.
func (s *Set) wait(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-s.group.Context().Done():
	case <-ctx.Done():
	case <-done:
	}
	if s.group.Context().Err() != nil {
		return cache.ErrClosed
	}
	return context.Cause(ctx)
}
