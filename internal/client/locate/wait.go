package locate

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// How long a download that has a stand-in is waited for.
const (
	// callerPatience is the silence after which a caller gets the stand-in. It leaves the game time
	// to decode that and show it within a second.
	callerPatience = 750 * time.Millisecond

	// prefetchPatience is the same for a prefetch, which nobody is waiting for.
	prefetchPatience = 3 * time.Second

	// longestCheck bounds a caller's wait, however lively the host, if the local copy may well be the best.
	longestCheck = 3 * time.Second
)

var errSlowHost = fmt.Errorf("%w: the host does not answer in time", transport.ErrOffline)

// An outcome is a copy, or the reason why there is none.
type outcome struct {
	copy Copy
	err  error
}

// download carries out a plan, and waits for it.
func (l *Locator) download(ctx context.Context, p *plan, requests *download.RequestSet) (Copy, error) {
	standIn := func() (Copy, bool) {
		c, ok := p.copy, p.hasCopy
		if !ok {
			c, ok = l.standIn(p.view, p.concept)
		}
		if ok {
			l.improveInBackground(p) // it joins the transfer before the caller leaves it
		}
		return c, ok
	}
	if l.health.IsSlow() {
		if c, ok := standIn(); ok {
			return c.because(errSlowHost), nil
		}
	}
	done := make(chan outcome, 1)
	a := &attempt{locator: l, plan: p, requests: requests, done: func(c Copy, err error) {
		if err == nil {
			l.holdUntilDone(ctx, c)
		}
		done <- outcome{c, err}
	}}
	giveUp := func() {
		if c, ok := standIn(); ok {
			a.settleFor(c)
		}
	}
	requests.Add(a.start())
	defer l.health.AfterSilence(callerPatience, giveUp)()
	if p.hasCopy {
		defer time.AfterFunc(longestCheck, giveUp).Stop()
	}
	defer workers.ReleaseSlot(ctx)()
	return l.await(ctx, done)
}

// DownloadNeeds downloads a concept's dependencies through requests. It succeeds if each
// of them arrives or has a stand-in.
func (l *Locator) DownloadNeeds(ctx context.Context, v *view.View, needs []string, requests *download.RequestSet) error {
	hasStandIns := func() bool { return l.AllPlayable(v, needs) }
	done := make(chan outcome, 2)
	l.group.Go(func() {
		b := l.NewBatch(BatchOptions{})
		defer b.Close()
		b.Add(v, needs)
		done <- outcome{err: b.Run(ctx, requests)}
	})
	defer l.health.AfterSilence(callerPatience, func() {
		if hasStandIns() {
			l.health.SetSlow(true)
			done <- outcome{}
		}
	})()
	if _, err := l.await(ctx, done); err != nil && (ctx.Err() != nil || !hasStandIns()) {
		return err
	}
	return nil
}

func (l *Locator) await(ctx context.Context, done <-chan outcome) (Copy, error) {
	select {
	case o := <-done:
		return o.copy, o.err
	case <-ctx.Done():
		return Copy{}, context.Cause(ctx)
	case <-l.group.Context().Done():
		return Copy{}, cache.ErrClosed
	}
}
