package playercmd

import (
	"context"
	"errors"
	"time"
)

var errNoProgress = errors.New("no progress")

// waitUnlessStalled returns the result of wait, which must be able to wait again after its
// context has ended. If no byte arrives for that long, and mayGiveUp, it returns errNoProgress.
func (p *player) waitUnlessStalled(ctx context.Context, limit time.Duration, mayGiveUp func() bool, wait func(context.Context) error) error {
	const step = 100 * time.Millisecond
	for moved, bytes := time.Now(), p.Stats().Bytes; ; {
		stepCtx, cancel := context.WithTimeout(ctx, step)
		err := wait(stepCtx)
		waiting := stepCtx.Err() != nil && errors.Is(err, stepCtx.Err())
		cancel()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !waiting {
			return err
		}
		if now := p.Stats().Bytes; now != bytes {
			moved, bytes = time.Now(), now
		}
		if time.Since(moved) >= limit && mayGiveUp() {
			return errNoProgress
		}
	}
}
