// Package retention is the policy over a store: which URL gave which object, what is
// pinned or open, and what a quota evicts. Loaders that share a store share its
// Stock, so that none evicts or downloads again what another is using.
package retention

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"sync"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/workers"
)

// An ID is an object's identity before it is downloaded: its digest, or else the
// hash of its URL.
type ID struct {
	Key      cache.Key
	Hashless bool
}

// ByDigest returns the identity of an object whose digest is known.
func ByDigest(d [32]byte) ID { return ID{Key: d} }

// ByURL returns the identity of an object that is known only by its URL.
func ByURL(url string) ID { return ID{sha256.Sum256([]byte(url)), true} }

// A Form is one of the ways in which an object travels.
type Form byte

// The forms. Each has its own draft.
const (
	Whole Form = iota
	Compressed
	Patched
)

// DraftKey returns the key of the draft for one form of the object. Applied to a
// draft's key it gives the object's key back, which is how collection tells whose
// a draft is.
func (id ID) DraftKey(f Form) cache.Key {
	key := id.Key
	key[len(key)-1] ^= byte(f)
	return key
}

// A Stock is safe for concurrent use.
type Stock struct {
	cache.Store
	users int // guarded by the registry

	// changed fires when a lock, a claim, a hold or a reservation ends.
	changed workers.Signal

	// mu is never held across a call to the store.
	mu         sync.Mutex
	locked     map[cache.Key]*Lease
	claims     map[cache.Key]*Claimant
	holds      map[cache.Digest]int
	brief      int // how many of the holds will end by themselves soon
	briefEnded int // counts those that have
	frees      int // counts the events that may have made an object evictable

	// tidy serialises whatever deletes, pins or counts. It is taken before mu.
	tidy     sync.Mutex
	ledger   *ledger // nil until a quota needs it
	pinCache pinned  // nil until IsKept needs it
	fills    fills

	vitals vitals // its lock is taken after tidy

	// Editing is for callers that read a record, change it and write it back.
	Editing sync.Mutex
}

var registry struct {
	sync.Mutex
	stocks map[cache.Store]*Stock
}

// Attach returns the stock of a store. The caller must Detach.
func Attach(store cache.Store) *Stock {
	registry.Lock()
	defer registry.Unlock()
	s := registry.stocks[store]
	if s == nil {
		s = &Stock{Store: store, locked: map[cache.Key]*Lease{}, claims: map[cache.Key]*Claimant{}, holds: map[cache.Digest]int{}}
		if registry.stocks == nil {
			registry.stocks = map[cache.Store]*Stock{}
		}
		registry.stocks[store] = s
	}
	s.users++
	return s
}

// Detach ends one Attach. It does not close the store.
func (s *Stock) Detach() {
	registry.Lock()
	defer registry.Unlock()
	if s.users--; s.users == 0 {
		delete(registry.stocks, s.Store)
	}
}

// Hold keeps objects from being evicted, collected or removed until release is
// called, which may be done more than once. Neither touches the store.
func (s *Stock) Hold(digests ...cache.Digest) (release func()) { return s.hold(digests, 0) }

// HoldFirmly is Hold, and also waits for a deletion that is under way. So whichever of
// the objects the caller finds afterwards stay until the release.
func (s *Stock) HoldFirmly(digests ...cache.Digest) (release func()) {
	s.tidy.Lock()
	defer s.tidy.Unlock()
	return s.hold(digests, 0)
}

// HoldBriefly is Hold for an object that is about to be read. A download that needs
// its room waits for the release instead of failing.
func (s *Stock) HoldBriefly(d cache.Digest) (release func()) { return s.hold([]cache.Digest{d}, 1) }

func (s *Stock) hold(digests []cache.Digest, brief int) func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range digests {
		s.holds[d]++
	}
	s.brief += brief
	return sync.OnceFunc(func() {
		s.mu.Lock()
		for _, d := range digests {
			if s.holds[d]--; s.holds[d] == 0 {
				delete(s.holds, d)
			}
		}
		s.brief, s.briefEnded = s.brief-brief, s.briefEnded+brief
		s.frees++
		s.mu.Unlock()
		s.changed.Fire()
	})
}

func (s *Stock) isHeld(d cache.Digest) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.holds[d] > 0
}

// Has reports whether the store holds an object.
func (s *Stock) Has(d cache.Digest) bool {
	_, err := s.Stat(d)
	return err == nil
}

// An inlineReader is a store that can read a small object with one copy, where Open and
// Bytes take two. It reports false for a large one.
type inlineReader interface {
	ReadInline(cache.Digest) (data []byte, inline bool, err error)
}

// ReadAll returns an object's verified content.
func (s *Stock) ReadAll(d cache.Digest) ([]byte, error) {
	if store, ok := s.Store.(inlineReader); ok {
		if data, inline, err := store.ReadInline(d); inline || err != nil {
			return data, err
		}
	}
	o, err := s.Open(d)
	if err != nil {
		return nil, err
	}
	defer o.Close()
	return o.Bytes()
}

// Scratch opens a draft that nobody will resume.
func (s *Stock) Scratch(size int64) (cache.Draft, error) {
	var key cache.Key
	_, _ = rand.Read(key[:]) // never fails
	return s.Draft(key, size)
}

// Put stores content that is in memory, and checks it against want unless that is zero.
func (s *Stock) Put(data []byte, want cache.Digest) (cache.Digest, error) {
	d, err := s.Scratch(int64(len(data)))
	if err != nil {
		return cache.Digest{}, err
	}
	if _, err := WriteInSlices(d, data); err != nil {
		return cache.Digest{}, errors.Join(err, d.Discard())
	}
	return s.Commit(d, want)
}

// Commit commits a draft and enters it in the quota's ledger.
func (s *Stock) Commit(d cache.Draft, want cache.Digest) (cache.Digest, error) {
	size := d.Size()
	digest, err := d.Commit(want)
	if err == nil {
		s.tidy.Lock()
		s.ledger.add(digest, size)
		s.tidy.Unlock()
	}
	return digest, err
}

// CommitHeld is Commit for content whose digest is not known beforehand, and so could
// not be held. No eviction comes between the commit and a brief hold of the object.
func (s *Stock) CommitHeld(d cache.Draft) (_ cache.Digest, release func(), _ error) {
	s.tidy.Lock()
	defer s.tidy.Unlock()
	size := d.Size()
	digest, err := d.Commit(cache.Digest{})
	if err != nil {
		return digest, func() {}, err
	}
	s.ledger.add(digest, size)
	return digest, s.HoldBriefly(digest), nil
}
