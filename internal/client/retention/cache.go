// Package retention decides what stays in a store. It knows which objects are pinned or
// open, what a quota evicts, which object each URL without a hash gave, and which
// downloads are under way.
//
// Loaders that share a store share one [Cache], so that none deletes, or downloads again,
// what another is using. That is the only state that the runtime shares between loaders.
// Other processes are reached only through the store: see processes.go.
//
// # Locks
//
// They are taken in this order: the registry's, Cache.keptMu, Cache.deleteMu, mirror.mu,
// Cache.mu. The middle three are held across calls to the store. Cache.mu never is, so the game's
// goroutine may take it.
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

	// keptMu makes a change to a kept list and its pins one step.
	keptMu sync.Mutex

	// deleteMu lets only one caller at a time delete, pin or count, and guards these fields.
	deleteMu        sync.Mutex
	account         *account            // nil until a quota needs it
	pinCache        pinKinds            // nil until IsKept needs it
	pinCacheChanges int64               // the store's OutsideChanges when pinCache was read
	marks           map[string]pinMarks // by the name of the set
	variables       variableSets        // nil until PathVariables needs it

	mirror mirror

	// mu guards the fields below.
	mu         sync.Mutex
	leases     map[cache.Key]*Lease
	claims     map[cache.Key]*RangeOwner
	holds      map[cache.Digest]int
	indexes    map[*[]Index]struct{}
	brief      int // how many of the holds will end by themselves soon
	briefEnded int // how many such holds have ended
	frees      int // counts the events that may have made an object evictable
}

// registry holds the state of each store that is attached in this process.
var registry = struct {
	sync.Mutex
	caches map[cache.Identity]*state
}{caches: map[cache.Identity]*state{}}

// Attach returns the Cache of a store. dir is the folder on which the store was opened,
// or "" if there is none. The caller must Detach.
func Attach(store cache.Store, dir string) *Cache {
	registry.Lock()
	defer registry.Unlock()
	c := &Cache{store, registry.caches[store.Identity()]}
	if c.state == nil {
		c.state = &state{
			mirror: mirror{records: map[string]*mirrored{}, backupDir: backupDir(dir)},
			marks:  map[string]pinMarks{},
			leases: map[cache.Key]*Lease{}, claims: map[cache.Key]*RangeOwner{},
			holds: map[cache.Digest]int{}, indexes: map[*[]Index]struct{}{},
		}
		if c.ReadOnly() != nil { // a backup could neither follow a change nor be deleted
			c.mirror.backupDir = ""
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
	left := c.users.Add(-1)
	if left == 0 {
		delete(registry.caches, c.Identity())
		c.deleteMu.Lock()
		defer c.deleteMu.Unlock()
		c.unmarkPins("")
	}
}

// IsShared reports whether more than one loader uses the cache.
func (c *Cache) IsShared() bool { return c.users.Load() > 1 }

// EditKept runs edit while no other caller changes a kept list or its pins.
func (c *Cache) EditKept(edit func() error) error {
	c.keptMu.Lock()
	defer c.keptMu.Unlock()
	return edit()
}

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
