package indexes

import (
	"context"
	"errors"

	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// downloadInBackground keeps the current index's core and kept content local, and then downloads
// its automatic bundles. It starts after the first refresh, which may replace that index.
func (s *Set) downloadInBackground() {
	parent := s.group.Context()
	if err := s.wait(parent, s.refreshes.first.done); err != nil {
		return
	}
	var failed failures
	for parent.Err() == nil {
		networkBack := s.networkBack.Next()
		ctx, cancel := workers.Until(parent, s.recheck.Next())
		switch err := s.downloadWanted(ctx); {
		case errors.Is(err, workers.ErrInterrupted) || ctx.Err() != nil:
		case err != nil:
			s.log.Info("background downloads failed", "error", err)
			workers.Sleep(ctx, failed.record(err, false), networkBack)
		default:
			workers.Sleep(ctx, failed.record(nil, false), nil)
		}
		cancel()
	}
}

func (s *Set) downloadWanted(ctx context.Context) error {
	v := s.currentView()
	if v == nil {
		return nil
	}
	if s.copyOfState().current.unedited != nil && !workers.Sleep(ctx, burstPause, nil) {
		return workers.ErrInterrupted
	}
	err := s.downloadRequired(ctx, v, transport.Background, s.kept.notBeingPrefetched)
	if err == nil {
		err = s.cache.EditKept(s.replacePins)
	}
	var auto view.Selection
	for _, b := range v.Index.Bundles() {
		if b.Auto {
			auto.Bundles = append(auto.Bundles, b.Name)
		}
	}
	if auto.IsEmpty() || ctx.Err() != nil {
		return err
	}
	concepts, _ := v.Expand(auto) // the names are the index's own
	return errors.Join(err, s.locator.Download(ctx, transport.Background, concepts, v))
}

// BeginPrefetch says that the caller downloads some kept content itself, so that pausing its
// prefetch really stops those downloads. If it ends incomplete, the rest arrives in the background.
func (s *Set) BeginPrefetch(names view.Selection) (end func(complete bool)) {
	changed := s.viewChanged.Next()
	s.kept.prefetching.Add(&names)
	return func(complete bool) {
		s.kept.prefetching.Remove(&names)
		select {
		case <-changed: // the new view may need other objects
			complete = false
		default:
		}
		if !complete {
			s.recheck.Fire()
		}
	}
}
