package locate

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// silentHostAfter is how long a caller waits without a byte from the host before another variant
// stands in. It leaves the game time to decode that and show it within a second.
const silentHostAfter = 750 * time.Millisecond

var errSlowHost = fmt.Errorf("%w: the host does not answer in time", transport.ErrOffline)

// An outcome is a copy, or the reason why there is none.
type outcome struct {
	copy Copy
	err  error
}

// download carries out a plan, and waits for it.
func (l *Locator) download(ctx context.Context, p *plan, requests *download.RequestSet) (Copy, error) {
	standIn := func() (Copy, bool) {
		if p.hasCopy { // the attempt has a timer for that
			return Copy{}, false
		}
		c, ok := l.standIn(p.view, p.concept)
		if ok {
			l.improveInBackground(p) // it joins the transfer before the caller leaves it
		}
		return c.because(errSlowHost), ok
	}
	if l.host.isSlow() {
		if c, ok := standIn(); ok {
			return c, nil
		}
	}
	done := make(chan outcome, 1)
	a := &attempt{locator: l, plan: p, requests: requests, done: func(c Copy, err error) {
		if err == nil {
			l.holdUntilDone(ctx, c)
		}
		done <- outcome{c, err}
	}}
	requests.Add(a.start())
	defer workers.ReleaseSlot(ctx)()
	defer a.stopTimer()
	return l.await(ctx, done, standIn)
}

// DownloadNeeds downloads a concept's dependencies through requests. It succeeds if each
// of them arrives or has a stand-in.
func (l *Locator) DownloadNeeds(ctx context.Context, v *view.View, needs []string, requests *download.RequestSet) error {
	standIns := func() (_ Copy, complete bool) {
		complete = true
		v.Closure(needs, func(need index.Variant) {
			if complete {
				_, complete = l.LocalOrStandIn(v, need.Concept())
			}
		})
		return Copy{}, complete
	}
	done := make(chan outcome, 1)
	l.group.Go(func() {
		b := l.NewBatch(BatchOptions{})
		defer b.Close()
		b.Add(v, needs)
		done <- outcome{err: b.Run(ctx, requests)}
	})
	_, err := l.await(ctx, done, standIns)
	if err != nil && ctx.Err() == nil {
		if _, complete := standIns(); complete {
			return nil
		}
	}
	return err
}

// await waits for an outcome. If the host sends nothing at all meanwhile, it returns
// the copy from standIn, if that has one. standIn may be nil.
func (l *Locator) await(ctx context.Context, done <-chan outcome, standIn func() (Copy, bool)) (Copy, error) {
	check := time.NewTicker(silentHostAfter / 3)
	defer check.Stop()
	received, lastHeard := l.client.Stats().Bytes, time.Now()
	for {
		select {
		case o := <-done:
			return o.copy, o.err
		case <-ctx.Done():
			return Copy{}, context.Cause(ctx)
		case <-l.group.Context().Done():
			return Copy{}, cache.ErrClosed
		case <-check.C:
		}
		// With nothing running, it is the game that has paused the download.
		if _, running := l.Depth(); running == 0 || l.client.Stats().Bytes != received {
			received, lastHeard = l.client.Stats().Bytes, time.Now()
		}
		if standIn == nil || time.Since(lastHeard) < silentHostAfter {
			continue
		}
		if c, ok := standIn(); ok {
			l.host.noteSlow(errSlowHost)
			return c, nil
		}
		standIn = nil
	}
}
