package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
)

// A Profile describes the player: language, quality, platform, and the game's own
// variables. An empty Language, Quality or Platform is detected.
type Profile = index.Profile

// Config configures a [Loader]. Most games set IndexURL and CacheDir and no more.
type Config struct {
	// IndexURL is the address of a head, a plain index or a bundle manifest. It may hold
	// the profile's variables, such as {platform} or {user}. With no scheme it is a local
	// file, or in a browser is relative to the page. It may be empty if Baked is set.
	IndexURL string

	// OriginalIndexURL is for a game whose content has moved: the IndexURL of its first
	// version. A cache files the indexes and what is kept under that address, so players
	// lose neither. It is never requested. Empty means IndexURL.
	OriginalIndexURL string

	// CacheDir is the cache's folder, or in a browser its name. Loaders in one process
	// may share it. Empty means a cache in memory.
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

	// Profile is the profile to start with.
	Profile Profile

	// Activation says when a newer index takes over.
	Activation Activation

	// RefreshEvery makes the loader look for a newer index at about this interval.
	// Zero means only at Open and on Refresh.
	RefreshEvery time.Duration

	// Watch follows a satchel dev server. Every scope then follows each change.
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

// Activation says when a newer index becomes the current one. The first index that
// a loader ever gets becomes current at once, in every mode.
type Activation int

const (
	// Automatic activates an index as soon as its core assets and the kept content are local.
	Automatic Activation = iota

	// Manual gets an index as ready as Automatic does, and then leaves it pending until
	// the game calls [Loader.Activate].
	Manual

	// Pinned never leaves the baked index, or without one the cached index. Files from
	// satchel bake --pin force this mode.
	Pinned
)

func (c *Config) validate() error {
	switch {
	case c.IndexURL == "" && c.Baked == nil:
		return errors.New("the configuration has neither IndexURL nor Baked")
	case c.CacheDir != "" && c.Store != nil:
		return errors.New("the configuration has both CacheDir and Store")
	case c.Activation < Automatic || c.Activation > Pinned:
		return fmt.Errorf("%d is not an Activation", c.Activation)
	case min(c.Quota, c.Bandwidth, c.MemoryBudget, int64(min(c.Connections, c.Attempts, c.Workers)), int64(min(c.RefreshEvery, c.StallTimeout))) < 0:
		return errors.New("the configuration has a negative size, count or time: zero means the default")
	}
	return c.Profile.Validate()
}
