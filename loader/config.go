//go:build !js || !satchel_small

package loader

import (
	"io/fs"
	"log/slog"
	"net/http"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/transport"
)

// A field that is added here must also be added in config_small.go.

// Config configures a [Loader]. Most games set IndexURL and CacheDir and no more.
//
// A browser build with the tag satchel_small, which satchel web sets where it can, has
// neither PrepareRequest nor HTTPClient.
type Config struct {
	// IndexURL is the address of a head, a plain index or a bundle manifest. It may hold
	// the profile's variables, such as {platform} or {user}. With no scheme it is a local
	// file, or in a browser is relative to the page. It may be empty if Baked is set.
	IndexURL string

	// OriginalIndexURL is for a game whose content has moved: the IndexURL of its first
	// version. A cache files the indexes and what is kept under that address, so players
	// lose neither. It is never requested. Empty means IndexURL.
	OriginalIndexURL string

	// CacheDir is the cache's folder, or in a browser its name. Loaders and processes
	// may share it. If it cannot be written, downloads stay in memory. Empty means a cache
	// in memory.
	CacheDir string

	// Store, if not nil, is the cache, and CacheDir must be empty. The caller closes it,
	// after the loader.
	Store cache.Store

	// Quota bounds the cache, in bytes. The least recently used assets make way, but
	// never one that is kept or open. Zero means no bound.
	Quota int64

	// Baked holds a base index and the core assets, which then need no network: the
	// output of satchel bake, or an index.json beside files laid out as on the host.
	// An embed.FS of that one folder can be given as it is.
	Baked fs.FS

	// Overrides holds mods: files that replace or add the concepts of the same names, for every
	// language and tier. The first that has a concept wins. Each is listed once, at first use, and
	// one that does not exist is empty. Events and explanations name an os.DirFS by its folder.
	Overrides []fs.FS

	// Profile is the profile to start with.
	Profile Profile

	// Activation says when a newer index takes over.
	Activation Activation

	// RequireConfirmation makes the loader go back to the last good index if three runs start on
	// a newer one and none of them calls [Loader.ConfirmIndex].
	RequireConfirmation bool

	// RefreshEvery makes the loader look for a newer index at about this interval.
	// Zero means only at Open and on Refresh.
	RefreshEvery time.Duration

	// Watch follows a satchel dev server. Every scope then follows each change. The first
	// requests wait for the server's index, and use a baked or cached one only if that does not come.
	Watch bool

	// PublicKeys are the keys, as satchel keygen prints them, of which one must have
	// signed the head. With none, signatures are not checked.
	PublicKeys []string

	// Channel is the channel that the head must be for. Empty means the file name in
	// IndexURL: "qa" for qa.json. Without PublicKeys, any channel will do if that name is
	// index.json or manifest.json, or does not end in ".json".
	Channel string

	// Mirrors are folders that hold the same files as the index's, to fail over to.
	Mirrors []string

	// Header is sent to the index's host and the mirrors, and to no other host.
	Header http.Header

	// PrepareRequest may change each request to those hosts, for example to sign its
	// URL. It is called from many goroutines.
	PrepareRequest func(*http.Request) error

	// HTTPClient supplies the transport, cookies and redirect policy. Its Timeout is
	// ignored. Nil means connections of the loader's own.
	HTTPClient *http.Client

	// Connections bounds the downloads that run at once; an urgent one gets one more.
	// Zero means 16, and more where small files share a connection over HTTP/2.
	Connections int

	// Bandwidth limits all but urgent downloads, in bytes a second. Zero means no limit.
	Bandwidth int64

	// Attempts is how often a download may fail in a row without progress. Zero means 5.
	Attempts int

	// StallTimeout is how long a connection may stay silent. Zero means 10 seconds.
	StallTimeout time.Duration

	// Offline starts the loader as if [Loader.SetOffline] had been called.
	Offline bool

	// Workers is how many decoders and jobs run at once. Zero means one less than the
	// cores, and at least one.
	Workers int

	// MemoryBudget keeps up to this many bytes of decoded values after their last scope
	// has closed, in case they are loaded again. A value counts with all that its decoder
	// loaded. Zero keeps none.
	MemoryBudget int64

	// OnEvent is called for each [Event], in order, on a goroutine of its own: never inside
	// Update. Close waits up to 2 s for the last calls. While 10,000 events are waiting for it,
	// further ones are dropped. Nil means that no event is made.
	OnEvent func(Event)

	// Logger is told of retries, damage and failed refreshes. Nil means silence.
	Logger *slog.Logger
}

// httpConfig returns the settings that need net/http.
func (c *Config) httpConfig() transport.Config {
	return transport.Config{Client: c.HTTPClient, Prepare: c.PrepareRequest}
}
