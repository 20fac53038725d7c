package backoff

import (
	"context"
	"time"
)

type queuedKey struct{}

// WithQueued says when a request that has waited in a queue was first asked for. A busy host that
// has refused others since then is not asked again, so a long queue fails as soon as a short one.
func WithQueued(ctx context.Context, at time.Time) context.Context {
	return context.WithValue(ctx, queuedKey{}, at)
}

// Queued returns the time given to [WithQueued], or else the present.
func Queued(ctx context.Context) time.Time {
	if at, ok := ctx.Value(queuedKey{}).(time.Time); ok {
		return at
	}
	return time.Now()
}
