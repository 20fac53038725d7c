package loader

import (
	"context"
	"fmt"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/indexes"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/transport"
)

// Errors to test for with [errors.Is]. An unknown concept or bundle matches
// [io/fs.ErrNotExist], and is an [*index.UnknownError] that suggests a near name.
var (
	// ErrNoVariant means that the concept exists, but not for this profile.
	ErrNoVariant = index.ErrNoVariant

	// ErrLocked means that a bundle was asked for before [Loader.Unlock] was given its key.
	ErrLocked = index.ErrLocked

	// ErrWrongKey means that [Loader.Unlock] was given a text that is no key, or that fits no locked bundle.
	ErrWrongKey = seal.ErrWrongKey

	// ErrOffline means that a download was needed and no host could be reached. Asking
	// again is cheap, and works as soon as the network does.
	ErrOffline = transport.ErrOffline

	// ErrNotOnHost means that the index names a file that the host does not have.
	ErrNotOnHost = transport.ErrNotFound

	// ErrCorrupt means that bytes failed verification, and no good copy could be had.
	ErrCorrupt = cache.ErrCorrupt

	// ErrDiskFull means that the disk, the browser's allowance or the quota has no room.
	ErrDiskFull = cache.ErrDiskFull

	// ErrNotCached means that [Loader.CachedFS] was asked for something that needs a download.
	ErrNotCached = cache.ErrMissing

	// ErrUntrusted means that a refresh refused what the host sent: it was unsigned, altered,
	// older than a head seen before, or for another channel.
	ErrUntrusted = indexes.ErrUntrusted

	// ErrOutdated means that only a newer game can go on: the cache, the head or the index
	// has a later format, or the head has no content for this client version.
	ErrOutdated = release.ErrOutdated

	// ErrClosed means that the loader, or the handle's scope, has been closed.
	ErrClosed = cache.ErrClosed

	// ErrSuperseded means that a later request took this one's [LatestOnly] slot. It
	// also matches [context.Canceled].
	ErrSuperseded = fmt.Errorf("a later request took its place: %w", context.Canceled)
)
