package retention

import (
	"crypto/sha256"

	"github.com/satchel/satchel/cache"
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

// Mark returns what to hold so that no process forgets which object a URL stands for.
func (id ID) Mark() cache.Digest { return cache.Digest(id.Key) }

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
