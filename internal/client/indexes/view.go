package indexes

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
)

// briefWait is how long a call waits for a refresh that might change its answer.
const briefWait = 2 * time.Second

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
	if s.provisional > 0 || s.unproven {
		return s.TryView()
	}
	return s.view.Load()
}

// LocalView returns the current view, or nil. It waits for the disk, and not for the network.
func (s *Set) LocalView() *view.View {
	if err := s.wait(context.Background(), s.loaded); err != nil {
		return nil
	}
	return s.view.Load()
}

// CachedView is LocalView for the game's own reads. After a crash, it gives a fix the chance to arrive.
func (s *Set) CachedView() *view.View {
	if s.recall {
		_ = s.wait(context.Background(), s.ready) // LocalView notices a Close
	}
	return s.LocalView()
}

// View returns the current view. If there is no index yet, it waits for a refresh and
// returns its error. If the view lacks one of the names, a refresh that is under way gets
// a moment to bring it.
func (s *Set) View(ctx context.Context, names view.Selection) (*view.View, error) {
	if err := s.wait(ctx, s.ready); err != nil {
		return nil, err
	}
	r := s.refreshes.oldest()
	v := s.view.Load()
	if v == nil {
		if r == nil {
			r = s.refreshes.request()
		}
		return s.awaitFirstView(ctx, r)
	}
	if r != nil && !r.waitedFor.Load() && v.Lacks(names) {
		limited, cancel := context.WithTimeout(ctx, briefWait)
		defer cancel()
		if err := s.wait(limited, r.done); err != nil && ctx.Err() == nil {
			r.waitedFor.Store(true)
		}
		v = s.view.Load()
	}
	return v, context.Cause(ctx)
}

// AwaitView waits until there is a view, however many refreshes fail.
func (s *Set) AwaitView(ctx context.Context) (*view.View, error) {
	return s.awaitFirstView(ctx, newRefresh()) // one that never ends
}

// awaitFirstView returns as soon as there is a view, which may be before the refresh ends.
func (s *Set) awaitFirstView(ctx context.Context, r *refresh) (*view.View, error) {
	for {
		changed, ended := s.viewChanged.Next(), r.isDone()
		if v := s.view.Load(); v != nil {
			return v, nil
		}
		if ended {
			return nil, fmt.Errorf("there is no index yet: %w", r.err)
		}
		select {
		case <-changed:
		case <-r.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-s.group.Context().Done():
			return nil, cache.ErrClosed
		}
	}
}

// Use makes collection spare what a view's index names, until done is called.
func (s *Set) Use(v *view.View) (done func()) { return s.cache.UseIndexes(v.Snapshot) }

// ShowPending makes the view one of the pending index, without activating it, or
// of the current one again. It reports whether there is a pending index.
func (s *Set) ShowPending(show bool) (exists bool) {
	s.edit(func(st *state) { st.showPending, exists = show, st.pending != nil })
	return exists
}

// PendingView returns a view of the pending index, or nil.
func (s *Set) PendingView() *view.View {
	st := s.copyOfState()
	return st.viewOf(st.pending, nil)
}

// followClock changes the view when a date window opens or closes.
func (s *Set) followClock() {
	for {
		// It looks every minute, because timers stand still while a device sleeps, and people set their clocks.
		changed, wait := s.viewChanged.Next(), time.Minute
		if v := s.view.Load(); v != nil {
			if next := v.Index.Changes(time.Now()); len(next) > 0 {
				wait = min(wait, time.Until(next[0]))
			}
		}
		if !workers.Sleep(s.group.Context(), wait, changed) {
			return
		}
		s.edit(func(*state) {})
	}
}
