package transport

import "time"

// How long a stream waits. The pauses between its attempts are backoff.Attempt.
const (
	defaultStallTimeout = 10 * time.Second

	// stallsWhenQueued is how many stall timeouts an answer may wait for its turn behind others.
	stallsWhenQueued = 6

	// maxRetryAfter is short because a player is waiting.
	maxRetryAfter = 10 * time.Second

	// patiencePerRetry is how long a prefetch waits for a busy host, for each attempt after the first.
	// It comes to 30 s by default.
	patiencePerRetry = 7500 * time.Millisecond

	// probeGrace is how long requests wait for a probe of a silent host. It covers the handshakes
	// of a poor mobile link; a slower answer still counts for the requests that come after it.
	probeGrace = time.Second

	// drainTime is the longest that an error page is read for, to save a handshake.
	drainTime = 50 * time.Millisecond
)

// How long the client believes what it has learnt of a host.
const (
	// probeLasts is the age at which an unanswered probe is joined by a new one.
	probeLasts = 3 * time.Second

	// stateLasts is for what the next request can find out at little cost: that a host has open
	// connections, is busy or slow, or is behind a portal.
	stateLasts = 5 * time.Second

	// habitLasts is for what costs a failed request to find out: that a host ignores ranges, or that a
	// mirror does better than the origin.
	habitLasts = time.Minute
)

var epoch = time.Now()

// clock is a monotonic time that fits in an atomic.
func clock() int64 { return int64(time.Since(epoch)) }
