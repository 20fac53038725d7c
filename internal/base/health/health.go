// Package health is how the loader asks package transport whether its hosts are well. A game has
// no use for these calls, so they are not among the names that transport exports.
package health

import (
	"context"
	"errors"
	"time"
)

// ErrDenied matches a 403 to credentials that the game can renew. The error also matches
// transport.ErrNotFound, since a private bucket gives the same answer for a missing file.
var ErrDenied = errors.New("access denied")

// A Monitor is what a client has learnt from its requests. All of that expires by itself.
// It is safe for concurrent use.
type Monitor interface {
	// AfterSilence calls f, on a goroutine of its own, once requests have been waiting for that long
	// and no host has sent a byte. While nothing is asked of any host, the time does not count.
	AfterSilence(d time.Duration, f func()) (stop func())

	// SetSlow says that somebody has given up waiting, or with false that the network has changed.
	SetSlow(bool)

	// IsSlow reports whether somebody gave up waiting in the last few seconds.
	IsSlow() bool

	// Obstacle returns an error if even the index comes as a web page or is denied. A page or a 403
	// for another file then does not mean that the file is missing.
	Obstacle(context.Context) error

	// Multiplexed reports whether many requests at once are cheap: the last answer came over HTTP/2 or
	// later, or the program runs in a browser, which manages connections itself.
	Multiplexed() bool

	// Rate returns the limit in bytes a second, or zero if there is none.
	Rate() int64
}

// Of returns the monitor of a transport.Client. That package sets it.
var Of func(client interface{ Close() }) Monitor
