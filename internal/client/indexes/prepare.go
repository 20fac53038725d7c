package indexes

import (
	"context"
	"errors"
	"fmt"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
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
		if len(s.locator.Required(v, s.Kept())) > 0 {
			s.saveOrLog() // the downloads may be long, and the next run can then continue them
		}
		ctx, cancel := workers.Until(parent, replan)
		err := s.downloadRequired(ctx, v, s.refreshes.class(), s.Kept)
		cancel()
		if errors.Is(err, workers.ErrInterrupted) {
			continue
		}
		if errors.Is(err, cache.ErrDiskFull) && before.pinsLastGood() {
			s.edit(func(st *state) { st.needsRoom = true }) // the new index may be the fix
			if err = s.cache.EditKept(s.replacePins); err == nil {
				continue
			}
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
		// What the game loads next may need the room that the old index's kept objects had.
		if err := s.cache.EditKept(s.replacePins); err != nil {
			s.log.Warn("the pins could not be saved", "error", err)
		}
	}
}

// downloadRequired downloads a view's core and kept content, and makes it durable. It gives
// up with [workers.ErrInterrupted] if the kept list changes.
func (s *Set) downloadRequired(ctx context.Context, v *view.View, class transport.Class, kept func() view.Selection) error {
	ctx, cancel := workers.Until(ctx, s.kept.changed.Next())
	defer cancel()
	concepts := s.locator.Required(v, kept())
	if len(concepts) == 0 {
		return nil
	}
	if err := s.cache.EditKept(s.addPins); err != nil {
		return err
	}
	if err := s.locator.Download(ctx, class, concepts, v.Upcoming()...); err != nil {
		return err
	}
	return errors.Join(s.CopyBaked(ctx, v, kept()), s.cache.Sync())
}
