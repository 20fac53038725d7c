package cache

import (
	"errors"
	"fmt"
	"sync"

	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/store/webdb"
)

// openBrowsers holds the stores of this page, by name. It guards their refs.
var openBrowsers = struct {
	sync.Mutex
	named map[string]*browser
}{named: map[string]*browser{}}

// Open returns the persistent store of that name, and creates it if there is none.
// It is the IndexedDB database "satchel-cache/" + dir, which other tabs may use at
// the same time. Open asks the browser not to evict it.
//
// Opening the same name again returns the same Store; match each Open with one
// Close. A cache that a later version wrote gets [ErrNewerFormat]. Where the browser
// denies storage, the error matches [errors.ErrUnsupported]. Damage is repaired, and
// is not an error.
//
// Open and the store's methods wait for the browser, so they must not be called
// inside a function made by js.FuncOf.
func Open(dir string) (Store, error) {
	if dir == "" {
		return nil, errors.New(`opening cache "": no name given`)
	}
	openBrowsers.Lock()
	defer openBrowsers.Unlock()
	s := openBrowsers.named[dir]
	if s == nil {
		var err error
		if s, err = openBrowser(dir); webdb.IsNewer(err) {
			return nil, fmt.Errorf("opening cache %q: %w", dir, browserError(err))
		} else if err != nil {
			return nil, fmt.Errorf("opening cache %q: %w: the browser denies storage: %w", dir, errors.ErrUnsupported, err)
		}
		openBrowsers.named[dir] = s
		go askToPersist()
	}
	s.refs++
	return s, nil
}

// askToPersist does not hold Open up, since the browser may ask the player. A
// refusal only means that the cache can be evicted.
var askToPersist = sync.OnceFunc(func() {
	if jsbridge.Property("navigator", "storage", "persist").Truthy() {
		_, _ = jsbridge.AwaitCall(jsbridge.Property("navigator", "storage"), "persist")
	}
})

func (s *browser) Close() error {
	return closeShared(&openBrowsers, &s.refs, s.Sync, func() error {
		delete(openBrowsers.named, s.name)
		return s.shutDown()
	})
}

// browserError gives the browser's errors their types.
func browserError(err error) error {
	switch {
	case webdb.IsFull(err):
		return fmt.Errorf("%w: this site has used up the storage that the browser allows it: %w", ErrDiskFull, err)
	case webdb.IsNewer(err):
		return fmt.Errorf("%w: reload the page to get the later version of the game: %w", ErrNewerFormat, err)
	}
	return err
}
