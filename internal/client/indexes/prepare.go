package indexes

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// advanceForever gets each pending index ready, and then ends the runs that were waiting
// for that. It is apart from the fetching, so that a rollback is seen, and followed, while
// the content of the release that it withdraws is still downloading.
func (s *Shelf) advanceForever() {
	ctx := s.group.Context()
	var retry retries
	for wait := workers.Forever; ; {
		fetched := s.fetched.Next()
		if len(s.toAdvance()) == 0 && !workers.Sleep(ctx, wait, fetched) {
			return
		}
		runs := s.toAdvance()
		if len(runs) == 0 { // a retry starts with the head, which may have withdrawn or mended the release
			s.request()
			wait = workers.Forever
			continue
		}
		err := s.advance(ctx)
		if s.saveOrLog(); err != nil && ctx.Err() == nil {
			s.opts.Log.Warn("the index was not refreshed", "error", err)
		}
		s.end(runs, err)
		wait = retry.after(err, false)
	}
}

func (s *Shelf) toAdvance() []*run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.advancing
}

// end answers the first of the runs that are advancing.
func (s *Shelf) end(runs []*run, advanceErr error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.advancing = s.advancing[len(runs):]
	for _, r := range runs {
		if r.err == nil {
			r.err = advanceErr
		}
		s.failure = r.err
		close(r.done)
	}
	s.awaited = s.awaited && (s.fetching != nil || s.next != nil || len(s.advancing) > 0)
}

// SetPaused stops or resumes the downloads of an update that no caller is waiting for.
func (s *Shelf) SetPaused(paused bool) {
	s.mu.Lock()
	changed := s.paused != paused && !s.awaited
	s.paused = paused
	s.mu.Unlock()
	if changed {
		s.replan.Fire()
	}
}

// advance brings what the pending index needs, and then activates it if it may.
func (s *Shelf) advance(parent context.Context) error {
	for {
		replan := s.replan.Next()
		s.mu.Lock()
		e, prepared, kept, profile := s.pending, s.prepared, s.keptVersion, s.profile
		class := transport.Bulk
		if s.paused && !s.awaited {
			class = transport.Background // and so it stands still
		}
		s.mu.Unlock()
		v := s.PendingView()
		if e == nil || v == nil || prepared {
			return nil
		}
		if len(s.required(v, s.Kept())) > 0 {
			s.saveOrLog() // the downloads may be long, and the next run takes them up
		}
		ctx, cancel := workers.Until(parent, replan)
		err := s.secure(ctx, v, class, s.Kept)
		if cancel(); errors.Is(err, workers.ErrOvertaken) {
			continue
		} else if err != nil {
			return fmt.Errorf("the new index waits for its core assets and kept bundles: %w", err)
		}
		s.edit(func() {
			if s.pending != nil && s.pending.Snapshot == v.Snapshot && e.Snapshot == v.Snapshot && s.keptVersion == kept && sameProfile(s.profile, profile) {
				if s.prepared = true; !s.opts.Manual {
					s.activate(s.pending)
				}
			}
		})
		// What the game loads next may need the room that the old index's kept objects had.
		if err := s.repin(false); err != nil {
			s.opts.Log.Warn("the pins could not be saved", "error", err)
		}
	}
}
