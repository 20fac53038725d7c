package indexes

import (
	"context"
	"errors"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/release"
)

// Refresh fetches the index, and waits until a newer one is active or waits for the game.
func (s *Set) Refresh(ctx context.Context) error {
	return s.awaitRefresh(ctx, s.post(refreshRequested{}).requested)
}

// AwaitFirstRefresh waits for the refresh that Open started.
func (s *Set) AwaitFirstRefresh(ctx context.Context) error { return s.awaitRefresh(ctx, 1) }

func (s *Set) awaitRefresh(ctx context.Context, number int) (result error) {
	s.post(refreshAwaited{number})
	defer workers.ReleaseSlot(ctx)()
	if err := s.await(ctx, func(_ state, last endRefresh) bool {
		result = last.err
		return last.number >= number
	}); err != nil {
		return err
	}
	return result
}

// Check fetches the index, and returns the one that is then pending, with its view, unless
// that serves the game already. It does not wait for that index's content.
func (s *Set) Check(ctx context.Context) (Info, *view.View, error) {
	number, st := s.post(refreshRequested{}).requested, state{}
	defer workers.ReleaseSlot(ctx)()
	if err := s.await(ctx, func(now state, _ endRefresh) bool {
		st = now
		return st.fetched >= number
	}); err != nil {
		return Info{}, nil, err
	}
	if st.fetchErr != nil || st.pending == nil || st.pending == st.active() {
		return Info{}, nil, st.fetchErr
	}
	info, _ := st.pending.info()
	return info, st.wholeViewOf(st.pending, time.Now(), s.PendingView()), nil
}

// Agree lets the pending index with that ID be prepared, and waits until it is current and durable.
func (s *Set) Agree(ctx context.Context, id string) error {
	st, err := s.dispatch(agreed{id})
	if err == nil {
		err = s.await(ctx, func(now state, _ endRefresh) bool {
			st = now
			return !st.pending.hasID(id) || st.stage == stalled || st.stage == prepared
		})
	}
	if err == nil && st.pending.hasID(id) {
		err = st.prepareErr
	}
	if err != nil {
		return err
	}
	return errors.Join(s.Activate(id), s.Sync())
}

// Health returns when the last refresh that succeeded has ended, and how many have failed. It neither locks nor allocates.
func (s *Set) Health() (lastGood time.Time, failures int64) {
	if at := s.lastGoodRefresh.Load(); at != nil {
		lastGood = *at
	}
	return lastGood, s.failedRefreshes.Load()
}

// RefreshErr returns the error of the last refresh that has ended.
func (s *Set) RefreshErr() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastRefresh.err
}

// Receiving reports whether the host has answered a refresh, whose index is not there yet.
func (s *Set) Receiving() bool { return s.copyOfState().fetch == receiving }

// SetPaused stops or resumes the downloads of an update that no caller is waiting for.
func (s *Set) SetPaused(paused bool) { s.post(pauseSet(paused)) }

// KeptGrew must be called after the kept list has gained something.
func (s *Set) KeptGrew() { s.post(keptGrew{}) }

// Profile returns the profile.
func (s *Set) Profile() index.Profile { return s.copyOfState().profile }

// SetProfile changes the profile. If that calls for another index, a refresh starts.
func (s *Set) SetProfile(p index.Profile) error {
	if err := p.Validate(); err != nil {
		return err
	}
	_, err := s.dispatch(profileSet{p})
	return err
}

// Activate makes the pending index current, if it is the one with that ID and it is prepared.
func (s *Set) Activate(id string) error {
	_, err := s.dispatch(activated{id})
	return err
}

// ShowPending makes the view one of the pending index, without activating it, or
// of the current one again. It reports whether there is a pending index.
func (s *Set) ShowPending(show bool) (exists bool) { return s.post(peekSet(show)).pending != nil }

// ShownRelease returns the number of the release from which requests are answered, or zero.
func (s *Set) ShownRelease() uint64 {
	if r := s.copyOfState().shown(); r != nil && r.head != nil {
		return r.head.Sequence
	}
	return 0
}

// Confirm records that the index from which the game has last read is good, or
// if it has read nothing the current one. It waits for the disk.
func (s *Set) Confirm(ctx context.Context) error {
	return s.decide(ctx, func(st state) event {
		if read := s.lastRead.Load(); read != nil && !st.verdicts.hasSetAside(read.Digest.String()) {
			return confirmed{release.Digest(read.Digest)}
		}
		return confirmed{st.active().origin.Text}
	})
}

// Reject sets an index aside, until the host names another. In place of the current
// one it activates the last good one. It waits for the disk.
func (s *Set) Reject(ctx context.Context, id string) error {
	return s.decide(ctx, func(st state) event {
		e := rejected{id: id, unloaded: st.previous}
		if st.previous != nil {
			e.previous = s.loadOrDrop(st.previous, nil)
		}
		return e
	})
}

// decide dispatches a verdict once there is an index, and makes what follows from it durable.
func (s *Set) decide(ctx context.Context, verdict func(state) event) error {
	if _, err := s.View(ctx, view.Selection{}); err != nil {
		return err
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	if _, err := s.dispatch(verdict(s.copyOfState())); err != nil {
		return err
	}
	return errors.Join(s.drain(), s.cache.Sync())
}

// An Info describes an index.
type Info struct {
	*view.Snapshot
	Head *release.Head // nil unless it came with one
}

// Current describes the current index, if there is one.
func (s *Set) Current() (Info, bool) { return s.copyOfState().active().info() }

// Pending describes the index that Activate would take, if there is one.
func (s *Set) Pending() (Info, bool) {
	if st := s.copyOfState(); st.stage == prepared {
		return st.pending.info()
	}
	return Info{}, false
}
