package workers

import "context"

type asideKey struct{}

// WithAside returns a context for a job's code. standAside lends the job's slot to
// others, until the function that it returns is called.
func WithAside(ctx context.Context, standAside func() (resume func())) context.Context {
	return context.WithValue(ctx, asideKey{}, standAside)
}

// StandAside is for a call that is about to wait. If ctx is a job's, the job gives up its
// slot until resume is called: what it waits for may need that very slot.
func StandAside(ctx context.Context) (resume func()) {
	if standAside, ok := ctx.Value(asideKey{}).(func() func()); ok {
		return standAside()
	}
	return func() {}
}
