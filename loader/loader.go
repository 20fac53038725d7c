package loader

import (
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/satchel/satchel/internal/client/derived"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/internal/client/indexes"
	"github.com/satchel/satchel/internal/client/keeping"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/overrides"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/realfiles"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A Loader delivers assets. Make one with [Open].
type Loader struct {
	// The parts, each built from those above it. docs/architecture.md follows a request through them.
	group     *workers.Group
	pool      *workers.Pool
	client    *transport.Client
	cache     *retention.Cache
	downloads *download.Queue
	locator   *locate.Locator
	keeper    *keeping.Keeper
	overrides *overrides.Layers
	indexes   *indexes.Set
	handles   *handles.Manager
	files     *realfiles.Area
	derived   *derived.Results

	changes view.Changes
	events  probe.Tracer
	log     *slog.Logger

	latest     latest
	releases   workers.List[*func()] // of the paths and folders that the game holds
	retryLimit *rate.Limiter         // of the retries that SetOffline causes
	ownsStore  bool
	volatile   bool
	closeOnce  sync.Once
	closeErr   error
}

// Close stops every download and job, releases every scope, and makes what was
// downloaded durable, partial downloads included. Release steps run on the calling
// goroutine or, if an Update is running, at its end. Later calls return the same
// error, and whatever would read or write content fails with [ErrClosed].
//
// If the program's runs keep ending before the refresh that Open starts, Close first
// waits up to 2 s for it, so that updates and fixes still arrive.
func (l *Loader) Close() error {
	l.closeOnce.Do(func() { l.closeErr = l.shutDown() })
	return l.closeErr
}

// closeTimeout bounds the wait for a decoder or job that ignores its context.
const closeTimeout = 2 * time.Second

func (l *Loader) shutDown() error {
	ending := indexes.Clean
	if isPanicking() {
		ending = indexes.Panicking
	} else if l.handles.DecodeFailed() {
		ending = indexes.Undecodable
	}
	l.indexes.Linger(ending)
	idle := l.group.Stop(ErrClosed)
	l.client.Close()
	select {
	case <-idle:
	case <-time.After(closeTimeout):
	}
	l.handles.Close()
	for _, release := range l.releases.All() {
		(*release)()
	}
	if err := errors.Join(l.indexes.Close(ending), l.keeper.Close(), l.releaseStore()); err != nil {
		return fmt.Errorf("close the loader: %w", err)
	}
	return nil
}

func (l *Loader) releaseStore() error {
	defer l.cache.Detach()
	if l.ownsStore {
		return l.cache.Close()
	}
	return l.cache.Sync()
}

func (l *Loader) isClosed() bool { return l.group.Context().Err() != nil }

// isPanicking reports whether a panic is running this goroutine's deferred calls. A game that
// defers Close calls it as it crashes, and that must not count as a clean end.
func isPanicking() bool {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		if frame.Function == "runtime.gopanic" {
			return true
		}
	}
	return false
}
