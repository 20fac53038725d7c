package indexes

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/workers"
)

// Refresh fetches the index, and waits until a newer one is active, or prepared in manual mode.
func (s *Set) Refresh(ctx context.Context) error { return s.await(ctx, s.refreshes.request()) }

// AwaitFirstRefresh waits for the refresh that Open started.
func (s *Set) AwaitFirstRefresh(ctx context.Context) error { return s.await(ctx, s.refreshes.first) }

func (s *Set) await(ctx context.Context, r *refresh) error {
	s.refreshes.markAwaited(r)
	defer workers.ReleaseSlot(ctx)()
	if err := s.wait(ctx, r.done); err != nil {
		return err
	}
	return r.err
}

// Refreshing reports whether a refresh is under way.
func (s *Set) Refreshing() bool { return s.refreshes.oldest() != nil }

// RefreshErr returns the error of the last refresh that has ended.
func (s *Set) RefreshErr() error { return s.refreshes.lastError() }

// SetPaused stops or resumes the downloads of an update that no caller is waiting for.
func (s *Set) SetPaused(paused bool) { s.refreshes.setPaused(paused) }

// retryNow starts again whatever has failed and is waiting for its next attempt.
func (s *Set) retryNow() {
	if s.RefreshErr() != nil {
		s.refreshes.request()
	}
}

// fetchEach takes each refresh through its first step. It starts refreshes of its own after
// a failure, and at about that interval unless it is zero.
func (s *Set) fetchEach(every time.Duration) {
	ctx := s.group.Context()
	var failed failures
	for {
		requested := s.refreshes.startFetch()
		if requested {
			failed.forgetOne()
		}
		err := s.fetch(ctx)
		if err != nil && ctx.Err() == nil {
			s.reportFailure(err)
		}
		wait := failed.record(err, s.copyOfState().current == nil)
		if every > 0 {
			wait = min(wait, every/2+rand.N(every+1)) // so that clients that started together drift apart
		}
		next := s.refreshes.requested.Next()
		more := s.refreshes.endFetch(err)
		if ctx.Err() != nil || !more && !workers.Sleep(ctx, wait, next) {
			return
		}
	}
}

func (s *Set) reportFailure(err error) {
	s.log.Warn("the index was not refreshed", "error", err)
	s.events.Emit(probe.Event{Stage: probe.RefreshFailed, Err: err})
}

func (s *Set) fetch(ctx context.Context) error {
	st := s.copyOfState()
	if s.remote.address.IsZero() || s.pinned && st.current != nil {
		return nil
	}
	r, err := s.remote.fetch(ctx, st)
	if errors.Is(err, errSetAside) {
		s.edit((*state).dropPending)
		s.refreshes.replan.Fire()
		return nil
	}
	if err != nil {
		return fmt.Errorf("refresh the index: %w", err)
	}
	if r == nil {
		return nil
	}
	// The game has seen no index before the set is ready, so it need not activate a development server's.
	manual := s.manual && (!r.isDev() || s.TryView() != nil)
	if len(st.setAside) > 0 && !r.hasIndexOf(st.current) { // a newer release has come
		_ = s.editVerdicts(func(v *verdicts) { v.SetAside = nil }) // if this fails, the next one clears it
	}
	if st.current == nil && !r.isDev() {
		st.current = r
		s.beginRun(st) // the index is saved after this, so the note needs no sync
	}
	var withdrawn bool
	s.edit(func(st *state) {
		withdrawn = st.pending != nil && !r.hasIndexOf(st.pending)
		if st.isSetAside(r.origin) { // the game has rejected it during the fetch
			st.dropPending()
			return
		}
		st.add(r, manual)
	})
	if withdrawn {
		s.refreshes.replan.Fire()
	}
	return nil
}
