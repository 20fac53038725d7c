package indexes

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/client/workers"
)

// prepareEach takes each refresh through its second step. It has a goroutine apart from the
// fetching, so that a rollback is noticed while the content of the bad release is still downloading.
func (s *Set) prepareEach() {
	ctx := s.group.Context()
	var failed failures
	for wait := workers.Forever; ; {
		fetched := s.refreshes.fetched.Next()
		if s.refreshes.countFetched() == 0 && !workers.Sleep(ctx, wait, fetched) {
			return
		}
		n := s.refreshes.countFetched()
		if n == 0 { // a retry starts with the head, which may have withdrawn or mended the release
			s.refreshes.request()
			wait = workers.Forever
			continue
		}
		err := s.prepare(ctx)
		s.saveOrLog()
		if err != nil && ctx.Err() == nil {
			s.reportFailure(err)
		}
		s.refreshes.finish(n, err)
		wait = failed.record(err, false)
	}
}

// prepare downloads what the pending index requires, and then activates it unless the game does that.
// It starts again if the pending index, the profile or the kept list changes meanwhile.
func (s *Set) prepare(parent context.Context) error {
	for {
		replan := s.refreshes.replan.Next()
		before := s.copyOfState()
		v := before.viewOf(before.pending, nil)
		if v == nil || before.prepared {
			return nil
		}
		if len(s.locator.Required(v, s.keeper.Kept())) > 0 {
			s.saveOrLog() // the downloads may be long, and the next run can then continue them
		}
		ctx, cancel := workers.Until(parent, replan)
		err := s.keeper.Prepare(ctx, v, s.refreshes.class())
		cancel()
		if errors.Is(err, workers.ErrInterrupted) {
			continue
		}
		if err != nil {
			return fmt.Errorf("the new index waits for its core assets and kept bundles: %w", err)
		}
		s.edit(func(st *state) {
			if st.pending.hasIndexOf(before.pending) && st.keptEdits == before.keptEdits && samePlayer(st.profile, before.profile) {
				st.prepared = true
				if !s.manual || st.recalling {
					st.activate(st.pending)
				}
			}
		})
		s.saveOrLog()
	}
}

// KeptGrew says that the kept list has gained something, of which a pending index has its own form.
func (s *Set) KeptGrew() {
	s.mu.Lock()
	s.state.keptEdits++
	again := s.state.prepared
	s.state.prepared = false
	s.mu.Unlock()
	if again {
		s.refreshes.request()
	}
}
