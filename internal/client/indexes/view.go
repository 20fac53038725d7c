package indexes

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/view"
)

// Peek returns the current view, or nil if there is none yet. It never waits.
func (s *Shelf) Peek() *view.View {
	select {
	case <-s.ready:
		return s.view.Load()
	default:
		return nil
	}
}

// Early is like Peek, but may return a view that is still paging in. Lookups in it
// can block and fail; on any failure, ask [Shelf.View] and try again.
func (s *Shelf) Early() *view.View {
	if s.doubtful {
		return s.Peek()
	}
	return s.view.Load()
}

// Local returns the current view, or nil. It waits for the disk, and not for the network.
func (s *Shelf) Local() *view.View {
	if s.wait(context.Background(), s.loaded) != nil {
		return nil
	}
	return s.view.Load()
}

// Changed returns a channel that is closed at the next change of the view.
func (s *Shelf) Changed() <-chan struct{} { return s.changed.Next() }

// briefWait is how long a call waits for a refresh that might change its answer.
const briefWait = 2 * time.Second

// View returns the current view. With no index yet it waits for a refresh, and
// returns its error. If the view lacks one of the names, it gives a refresh in
// flight a moment to bring it.
func (s *Shelf) View(ctx context.Context, names view.Selection) (*view.View, error) {
	if err := s.wait(ctx, s.ready); err != nil {
		return nil, err
	}
	changed := s.changed.Next()
	r := s.inFlight()
	v := s.view.Load()
	if v == nil {
		if r == nil {
			r = s.request()
		}
		for ; v == nil; changed = s.changed.Next() {
			if v = s.view.Load(); v != nil {
				break
			}
			select {
			case <-changed:
			case <-r.done:
				if v = s.view.Load(); v == nil {
					return nil, fmt.Errorf("there is no index yet: %w", r.err)
				}
			case <-ctx.Done():
				return nil, context.Cause(ctx)
			case <-s.group.Context().Done():
				return nil, cache.ErrClosed
			}
		}
		return v, nil
	}
	if r != nil && !r.waitedOut.Load() && v.Lacks(names) {
		// The wait is per refresh, so a game that probes for many files pays it once.
		limited, cancel := context.WithTimeout(ctx, briefWait)
		defer cancel()
		if s.wait(limited, r.done) != nil && ctx.Err() == nil {
			r.waitedOut.Store(true)
		}
		v = s.view.Load()
	}
	return v, context.Cause(ctx)
}

// ShowPending makes the view one of the pending index, without activating it, or
// of the current one again. It reports whether there is a pending index.
func (s *Shelf) ShowPending(show bool) (exists bool) {
	s.edit(func() { s.showPending, exists = show, s.pending != nil })
	return exists
}

// PendingView returns a view of the pending index, or nil.
func (s *Shelf) PendingView() *view.View {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pending == nil || s.pending.Snapshot == nil {
		return nil
	}
	return s.viewOf(s.pending.Snapshot, nil)
}
