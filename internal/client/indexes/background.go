package indexes

import (
	"context"
	"errors"
	"slices"

	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// Attend leaves kept content to the caller's prefetch, so that pausing that stops its
// downloads. If it leaves anything undone, the rest then arrives in the background.
func (s *Shelf) Attend(names view.Selection) (leave func(complete bool)) {
	changed := s.changed.Next()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attended = append(s.attended, &names)
	return func(complete bool) {
		s.mu.Lock()
		s.attended = slices.DeleteFunc(s.attended, func(other *view.Selection) bool { return other == &names })
		s.mu.Unlock()
		select {
		case <-changed: // another view may need other objects
			complete = false
		default:
		}
		if !complete {
			s.errands.Fire()
		}
	}
}

func (s *Shelf) unattended() view.Selection {
	kept := s.Kept()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, names := range s.attended {
		kept = kept.Minus(*names)
	}
	return kept
}

// secure brings what a view requires, and makes it durable. It gives up, with
// workers.ErrOvertaken, if what is kept changes.
func (s *Shelf) secure(ctx context.Context, v *view.View, class transport.Class, kept func() view.Selection) error {
	ctx, cancel := workers.Until(ctx, s.keptChanged.Next())
	defer cancel()
	concepts := s.required(v, kept())
	if len(concepts) == 0 {
		return nil
	}
	err := s.repin(true)
	if err == nil {
		err = s.opts.Supply.Bring(ctx, class, concepts, Ahead(v)...)
	}
	if err == nil {
		err = s.opts.Supply.Stock.Sync()
	}
	return err
}

// maintain keeps the current view's required content at hand, and then downloads
// the bundles that ask for it. It waits for the first refresh, so as not to fetch
// for an index that is about to be retired.
func (s *Shelf) maintain() {
	parent := s.group.Context()
	if s.wait(parent, s.first.done) != nil {
		return
	}
	var retry retries
	for parent.Err() == nil {
		online := s.online.Next()
		ctx, cancel := workers.Until(parent, s.errands.Next())
		switch err := s.runErrands(ctx); {
		case errors.Is(err, workers.ErrOvertaken) || ctx.Err() != nil:
		case err != nil:
			s.opts.Log.Info("background downloads failed", "error", err)
			workers.Sleep(ctx, retry.after(err, false), online)
		default:
			workers.Sleep(ctx, retry.after(nil, false), nil)
		}
		cancel()
	}
}

func (s *Shelf) runErrands(ctx context.Context) error {
	v := s.currentView()
	if v == nil {
		return nil
	}
	err := s.secure(ctx, v, transport.Background, s.unattended)
	if err == nil {
		err = s.repin(false)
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
	return errors.Join(err, s.opts.Supply.Bring(ctx, transport.Background, concepts, v))
}
