package loader

import (
	"io/fs"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/client/handles"
)

// A Scope owns what is loaded through it: a level, a menu, the whole game.
//
// It binds to the index and the profile at its first use and stays with them, so a
// level never mixes two releases, unless it was made with [Follow]. If that index lacks a
// concept, or its content has left the host, a scope that has delivered nothing yet moves
// whole to the newest index. [Scope.Retry] moves any other.
type Scope struct {
	l     *Loader
	scope *handles.Scope
}

// A ScopeOption changes how a scope behaves.
type ScopeOption int

const (
	// Follow makes a scope follow changes of the profile, the index and the date
	// windows. Its handles keep their old values until all the new ones are ready, and
	// then swap in one Update. A handle whose new content is gone or does not decode keeps
	// its old value, and has an error. One that cannot be downloaded holds the swap up, which
	// is tried again by itself if the cause may go away. A handle that is
	// loaded during a swap gets its first value with the others. While the swap is held up,
	// it shows what the release on show has.
	Follow ScopeOption = iota + 1

	// ShowInterim lets a handle show another variant that is local, such as a lower
	// quality or a baked one, until the right one has arrived.
	ShowInterim
)

// NewScope returns an empty scope. The caller closes it, or else Close of the loader does.
func (l *Loader) NewScope(options ...ScopeOption) *Scope {
	return &Scope{l, l.handles.NewScope(slices.Contains(options, Follow), slices.Contains(options, ShowInterim))}
}

// Close cancels the scope's loads and jobs, and empties its handles. A value that no
// other scope holds is released in a later Update.
func (s *Scope) Close() { s.scope.Close() }

// Focus tells the scope which concepts the player needs now, and which soon. The first
// become [Urgent] and the second [Background]; one that has no handle is downloaded all
// the same. Every other load of the scope stops, and its handle stays pending until it is
// named or loaded again. Values that have arrived stay: see [Handle.Release].
//
// Calling it every tick with the same lists costs only their comparison.
func (s *Scope) Focus(now, soon []string) { s.scope.Focus(now, soon) }

// Progress returns how many of the scope's handles have a value, and how many there
// are, without those that Focus or [LatestOnly] has stopped.
func (s *Scope) Progress() (ready, total int) { return s.scope.Progress() }

// Ready reports whether all the handles that Progress counts have a value.
func (s *Scope) Ready() bool {
	ready, total := s.scope.Progress()
	return ready == total
}

// Err returns the error of one of the scope's handles, or nil if none has one. While
// they stay pending for want of any index, it returns the last refresh's error.
func (s *Scope) Err() error { return s.scope.Err() }

// Retry starts every failed load again. If one needs a newer index, all the scope's handles
// swap to that, as with [Follow]. Loads that failed for want of a network or of room,
// behind a captive portal, or with a passing error such as 503, do not need it: they try
// again by themselves, at growing intervals. A job never does.
func (s *Scope) Retry() { s.scope.Retry() }

// FS is like [Loader.FS], for the index and the profile that the scope is bound to.
func (s *Scope) FS() fs.FS { return &conceptFS{l: s.l, scope: s.scope} }

// StreamFS is like [Scope.FS], but opens its files with [Stream].
func (s *Scope) StreamFS() fs.FS { return &conceptFS{l: s.l, scope: s.scope, stream: true} }

// Update hands results to the game: handles change, finishing phases and release steps
// run, and callbacks are called, the most urgent first. It stops once the budget is
// spent, but always does one thing. Call it once a tick, on the game's goroutine. With
// nothing to do, it neither locks nor allocates.
func (l *Loader) Update(budget time.Duration) { l.handles.Update(budget) }
