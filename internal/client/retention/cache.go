// Package retention deletes from a store, and protects what must stay.
//
// There is one way to protect an object, which is to hold it. A pin is a hold that is also
// written down, so that it outlasts its process. An index that is held or pinned spares all that
// it names from collection, though not from a quota. What to delete is decided in plan.go.
//
// Loaders that share a store share one [Cache], so that none deletes, or downloads again,
// what another is using. That is the only state that the runtime shares between loaders.
//
// # Locks
//
// They are taken in this order: Cache.derivedMu, Cache.deleteMu, books.mu, Cache.mu. All but the
// last are held across calls to the store. The game's goroutine may take Cache.mu.
package retention

import (
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/workers"
)

// A Cache is a store, with what its loaders know of it. It is safe for concurrent use.
type Cache struct {
	cache.Store
	*state
}

// state is what the Caches of one store share. Each may have another wrapper of that store.
type state struct {
	users atomic.Int32 // changed only under the registry's lock

	// changed fires when a lease, a claim, a hold or a reservation ends.
	changed workers.Signal

	backupDir string // or ""
	books     books
	replaced  atomic.Bool // an index, or what a URL gave, has been replaced since the last collection

	derivedMu   sync.Mutex // guards derivedRoom
	derivedRoom int64      // what may be derived before it must be counted again

	deleteMu sync.Mutex // lets one caller at a time delete or count, and guards account
	account  *account   // nil until a quota needs it

	// mu guards the fields below.
	mu         sync.Mutex
	leases     map[cache.Key]*Lease
	claims     map[cache.Key]*RangeOwner
	holds      map[cache.Digest]int
	deleting   map[cache.Digest]bool
	releases   int64 // how many holds have ended
	brief      int   // how many will end by themselves soon
	briefEnded int   // how many of those have ended
}

// registry holds the state of each store that is attached in this process.
var registry = struct {
	sync.Mutex
	caches map[uint64]*state
}{caches: map[uint64]*state{}}

// Attach returns the Cache of a store. dir is the folder on which the store was opened,
// or "" if there is none. The caller must Detach.
func Attach(store cache.Store, dir string) *Cache {
	registry.Lock()
	defer registry.Unlock()
	c := &Cache{store, registry.caches[store.Identity()]}
	if c.state == nil {
		c.state = &state{
			backupDir: backupDir(dir), leases: map[cache.Key]*Lease{}, claims: map[cache.Key]*RangeOwner{}, holds: map[cache.Digest]int{},
		}
		if c.ReadOnly() != nil { // a backup could neither follow a change nor be deleted
			c.backupDir = ""
		}
		registry.caches[store.Identity()] = c.state
	}
	c.users.Add(1)
	return c
}

// Detach ends one Attach. It does not close the store.
func (c *Cache) Detach() {
	registry.Lock()
	defer registry.Unlock()
	if c.users.Add(-1) == 0 {
		delete(registry.caches, c.Identity())
	}
}

// IsShared reports whether more than one loader uses the cache.
func (c *Cache) IsShared() bool { return c.users.Load() > 1 }

// Has reports whether the store holds an object.
func (c *Cache) Has(d cache.Digest) bool {
	_, err := c.Stat(d)
	return err == nil
}

// TempDraft opens a draft that nobody will resume.
func (c *Cache) TempDraft(size int64) (cache.Draft, error) {
	var key cache.Key
	_, _ = rand.Read(key[:]) // never fails
	return c.Draft(key, size)
}

// Put stores content that is in memory, and checks it against want unless that is zero.
func (c *Cache) Put(data []byte, want cache.Digest) (cache.Digest, error) {
	digest, err := c.put(data, want)
	if errors.Is(err, cache.ErrMissing) { // the folder was deleted meanwhile
		return c.put(data, want)
	}
	return digest, err
}

func (c *Cache) put(data []byte, want cache.Digest) (cache.Digest, error) {
	d, err := c.TempDraft(int64(len(data)))
	if err != nil {
		return cache.Digest{}, err
	}
	if _, err := pace.Write(d, data); err != nil {
		return cache.Digest{}, errors.Join(err, d.Discard())
	}
	return c.Commit(d, want)
}

// Commit commits a draft and enters it in the quota's account.
func (c *Cache) Commit(d cache.Draft, want cache.Digest) (cache.Digest, error) {
	size := d.Size()
	digest, err := d.Commit(want)
	if err == nil {
		c.deleteMu.Lock()
		c.account.add(digest, size)
		c.deleteMu.Unlock()
	}
	return digest, err
}

// CommitHeld is Commit for content whose digest is not known beforehand, and so could
// not be held. No eviction comes between the commit and a brief hold of the object.
func (c *Cache) CommitHeld(d cache.Draft) (_ cache.Digest, release func(), _ error) {
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	size := d.Size()
	digest, err := d.Commit(cache.Digest{})
	if err != nil {
		return digest, func() {}, err
	}
	c.account.add(digest, size)
	return digest, c.HoldBriefly(digest), nil
}
