package workers

import "context"

type releaseKey struct{}

// WithSlotRelease returns the context for a job's code. release gives up the job's slot
// until the function that it returns is called.
func WithSlotRelease(ctx context.Context, release func() (reacquire func())) context.Context {
	return context.WithValue(ctx, releaseKey{}, release)
}

// ReleaseSlot is for a call that is about to wait. If ctx is a job's, the job gives up its
// slot until reacquire is called, because what it waits for may need that slot.
func ReleaseSlot(ctx context.Context) (reacquire func()) {
	if release, ok := ctx.Value(releaseKey{}).(func() func()); ok {
		return release()
	}
	return func() {}
}
