//go:build !js || !satchel_small

package transport

import (
	"log/slog"
	"net/http"
	"time"
)

// Config configures a [Client]. Every field may be left zero.
//
// A browser build with the tag satchel_small has neither Client nor Prepare.
type Config struct {
	// Origin is the URL of the index. Its scheme, host and port are trusted with credentials, and
	// its folder is what Mirrors stand in for. file: URLs can be opened only if Origin is one.
	// If it is empty, no host is trusted.
	Origin string

	// Mirrors are URLs of folders that hold the same files as Origin's folder. They are tried in
	// order when a host fails, and are trusted with credentials.
	Mirrors []string

	// Client supplies the transport, the cookie jar and a further redirect policy. In a browser
	// only the transport is used. It is never changed or closed.
	// Its Timeout is ignored, as it would end every large download.
	// Nil means connections of our own, with the proxy and certificate settings of the environment.
	Client *http.Client

	// Header is added to requests to Origin's host and to Mirrors, and to no others.
	Header http.Header

	// Prepare, if set, may change the headers or the URL of a request, for example to sign it. It
	// runs before every attempt on Origin's host or a mirror, possibly on many goroutines at once.
	// An error from it fails the stream.
	Prepare func(*http.Request) error

	// Attempts is how many times in a row a stream may fail without progress. Zero means 5.
	// Bulk and Background streams also wait for a busy host, for 7.5 seconds for each attempt but the first.
	Attempts int

	// StallTimeout is how long the network may stay silent while a stream waits for it.
	// A stream whose connection is busy with others waits up to six times as long.
	// Zero means 10 seconds.
	StallTimeout time.Duration

	// Logger receives retries at the debug level. Nil means silence.
	Logger *slog.Logger
}
