package retention

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/lean"
)

// A derived object is what a decoder has made of another object. It stays for as long as its
// source would, even if that is in the binary, and is the first to be evicted.

func decoderNumber(decoder string) int64 {
	sum := sha256.Sum256([]byte(decoder))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// Derived returns what a decoder has made of a source, or [cache.ErrMissing]. decoder is any text
// that changes whenever the result may.
func (c *Cache) Derived(source cache.Digest, decoder string) ([]byte, error) {
	number := decoderNumber(decoder)
	for _, n := range c.notes(derivedNote, source.String()) {
		if n.number == number && c.Has(n.object) {
			return c.ReadAll(n.object)
		}
	}
	return nil, cache.ErrMissing
}

// PutDerived stores what [Cache.Derived] returns. The least recently used derived objects go, so that
// all of them take at most limit bytes. It stores nothing if it would have to evict another kind of
// object to meet the quota, which may be 0.
func (c *Cache) PutDerived(source cache.Digest, decoder string, data []byte, limit, quota int64) error {
	size, room := int64(len(data)), c.NewReservation(quota)
	defer room.Release()
	if size > limit || !room.TakeFree(size, time.Time{}) {
		return nil
	}
	n := note{kind: derivedNote, owner: source, object: sha256.Sum256(data), number: decoderNumber(decoder)}
	defer c.Hold(n.object)()
	if _, err := c.Put(data, n.object); err != nil {
		return err
	}
	err := c.noteRank(derived, n)
	c.derivedMu.Lock()
	defer c.derivedMu.Unlock()
	if c.derivedRoom -= size; err != nil || c.derivedRoom >= 0 {
		return err
	}
	return c.trimDerived(limit)
}

// trimDerived counts the derived objects, and if they are above the limit, deletes down to seven
// eighths of it, so that counting is rare. It needs derivedMu.
func (c *Cache) trimDerived(limit int64) error {
	notes := c.notes(derivedNote, "")
	entries := c.statAll(objectsOf(notes))
	c.derivedRoom = limit
	for _, e := range entries {
		c.derivedRoom -= e.Size
	}
	if c.derivedRoom >= 0 {
		return nil
	}
	lean.SortFunc(entries, func(a, b cache.Entry) int { return a.Used.Compare(b.Used) })
	var oldest []cache.Digest
	for _, e := range entries[:len(entries)-1] {
		if c.derivedRoom < limit/8 {
			oldest, c.derivedRoom = append(oldest, e.Digest), c.derivedRoom+e.Size
		}
	}
	return errors.Join(c.deleteUnpinned(oldest), c.forgetGone(notes))
}

func objectsOf(notes []note) map[cache.Digest]bool {
	objects := map[cache.Digest]bool{}
	for _, n := range notes {
		objects[n.object] = true
	}
	return objects
}
