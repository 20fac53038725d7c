// Package page is what a game learns from the page that satchel web has built for it.
//
// On a host such as itch.io, all games share an origin and each upload has a new folder. So a
// game's cache is filed under its home, a name that the page gives, and never under its folder.
package page

import (
	"slices"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/keeping"
	"github.com/satchel/satchel/internal/format/release"
)

// A Page is zero on the desktop, and in any other page.
type Page struct {
	Build
	Home string

	// Folder is the URL of the game's folder. This player has saved it from EarlierFolders too, the oldest first.
	Folder         string
	EarlierFolders []string

	// Databases lists those of the origin. It is nil if the browser does not tell.
	Databases []string
}

// A Build says what a page was built with. It is zero if the content was not known.
type Build struct {
	Index     release.Digest
	Published time.Time      // the date of that index's head
	Program   release.Digest // differs between any two programs
}

// OpenCache opens the game's own cache of that name. But a player who has records of one of
// the owners in the cache that the whole origin shares stays with that one.
func (p Page) OpenCache(name string, owners []string) (cache.Store, error) {
	if p.Home == "" {
		return cache.Open(name)
	}
	if p.Databases == nil || slices.Contains(p.Databases, "satchel-cache/"+name) {
		if shared, err := cache.Open(name); err == nil {
			if slices.ContainsFunc(owners, func(owner string) bool { return len(keeping.RecordsOf(shared, owner)) > 0 }) {
				return shared, nil
			}
			_ = shared.Close() // nothing was written
		}
	}
	return cache.Open(p.Home + "/" + name)
}
