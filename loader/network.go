package loader

import (
	"time"

	"github.com/satchel/satchel/internal/client/view"
)

// SetBandwidth limits all but urgent downloads, in bytes a second. Zero lifts the limit.
func (l *Loader) SetBandwidth(bytesPerSecond int64) { l.client.SetRate(bytesPerSecond) }

// SetOffline makes the loader act as if there were no network: downloads fail with
// [ErrOffline]. With false it ends that, and retries at once what failed for want of
// a network, so a game may also call it when the system says that one is back.
func (l *Loader) SetOffline(offline bool) {
	was := l.client.Offline()
	l.client.SetOffline(offline)
	// A game may call this at every tick, with whatever the system says.
	retry := !offline && (was || l.retryLimit.Allow())
	if retry {
		l.changes.Publish(view.NetworkBack)
	}
}

// PauseBackground stops or resumes every download of [Background] priority, which
// includes reading ahead, automatic bundles, and an update's core and kept content unless
// [Loader.Refresh] has been called for it: during a match, say, or on a metered connection.
func (l *Loader) PauseBackground(paused bool) {
	l.locator.PauseBackground(paused)
	l.indexes.SetPaused(paused)
}

// Stats holds a loader's counters.
type Stats struct {
	// Totals since Open.
	Hits     int64 `json:"hits"`     // reads and loads served from the cache or the baked files
	Misses   int64 `json:"misses"`   // those that waited for a download
	Requests int64 `json:"requests"` // HTTP requests
	Retries  int64 `json:"retries"`  // those that followed a failure
	Bytes    int64 `json:"bytes"`    // received from the network
	Failures int64 `json:"failures"` // reads, loads, decoders and files of a prefetch that have failed

	// For a health check.
	FailedRefreshes int64     `json:"failedRefreshes"`
	LastRefresh     time.Time `json:"lastRefresh,omitzero"` // when one last succeeded in this run

	// The state now.
	Queued       int   `json:"queued"`       // objects waiting for a connection
	Downloading  int   `json:"downloading"`  // objects on their way
	Jobs         int   `json:"jobs"`         // decoders and jobs that run or wait
	DecodedBytes int64 `json:"decodedBytes"` // decoded values in memory
	Offline      bool  `json:"offline"`      // as last set by SetOffline
	Volatile     bool  `json:"volatile"`     // downloads stay in memory: there is no CacheDir or storage, or it cannot be written
}

// Stats returns the counters. It neither locks nor allocates.
func (l *Loader) Stats() Stats {
	network := l.client.Stats()
	hits, misses := l.locator.Counts()
	queued, downloading := l.downloads.Depth()
	lastRefresh, failedRefreshes := l.indexes.Health()
	return Stats{
		Failures: l.events.Failures(), FailedRefreshes: failedRefreshes, LastRefresh: lastRefresh,
		Hits: hits, Misses: misses,
		Requests: network.Requests, Retries: network.Retries, Bytes: network.Bytes,
		Queued: queued, Downloading: downloading, Jobs: l.pool.Jobs(), DecodedBytes: l.handles.DecodedBytes(),
		Offline: l.client.Offline(), Volatile: l.volatile,
	}
}
