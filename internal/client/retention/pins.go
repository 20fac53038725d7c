package retention

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/satchel/satchel/cache"
)

// A PinKind tells why objects are pinned.
type PinKind string

// The kinds of pin set. Each index URL has one set of each.
const (
	KeptPins  PinKind = "kept/"
	IndexPins PinKind = "indexes/"
)

const pinSize = len(cache.Key{}) + 1

// SetPins replaces a set of pins, which outlives the process. With add, the set's old
// members stay. So do those that another process is using: it may have the same index URL
// and another profile.
func (c *Cache) SetPins(kind PinKind, owner string, ids []ID, add bool) error {
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	name, pins := pinPrefix+string(kind)+owner, encodePins(ids)
	old, err := c.MirroredRecord(name)
	if err != nil {
		return err
	}
	edit := func(set []byte) []byte { return mergePins(set, pins) }
	editOwn := edit
	if !add {
		// The store may call edit during a commit, when it must not call the store.
		usedByOthers := sync.OnceValue(c.UsedByOthers)
		unused := map[ID]bool{}
		for _, id := range decodePins(old) {
			if hasPin(pins, id) {
				continue
			}
			if d, ok := c.DigestOf(id); !ok || !usedByOthers()(d) {
				unused[id] = true
			}
		}
		edit = func(set []byte) []byte {
			return mergePins(encodePins(slices.DeleteFunc(decodePins(set), func(id ID) bool { return unused[id] })), pins)
		}
		editOwn = func([]byte) []byte { return pins }
	}
	if own := editOwn(c.marks[name].pins); !bytes.Equal(own, c.marks[name].pins) {
		c.markPins(name, own)
	} else if bytes.Equal(edit(old), old) {
		return nil
	}
	c.pinsChanged()
	return c.editMirrored(name, edit, editOwn, mergePins)
}

// pinMarks are one set's own pins, marked as in use. Unlike the record, which any process
// can clear, that protects them from every deletion for as long as this process lives.
type pinMarks struct {
	pins     []byte
	hashless bool // some of them are, and may come to stand for other objects
	release  func()
}

// markPins needs deleteMu.
func (c *Cache) markPins(name string, pins []byte) {
	marks := pinMarks{pins: pins}
	digests := make([]cache.Digest, 0, len(pins)/pinSize)
	for _, id := range decodePins(pins) {
		marks.hashless = marks.hashless || id.Hashless
		if d, ok := c.DigestOf(id); ok {
			digests = append(digests, d)
		}
	}
	marks.release = c.MarkInUse(digests)
	c.unmarkPins(name)
	c.marks[name] = marks
}

// unmarkPins drops the marks of the sets whose names start with prefix. It needs deleteMu.
func (c *Cache) unmarkPins(prefix string) {
	for name, marks := range c.marks {
		if strings.HasPrefix(name, prefix) {
			marks.release()
			delete(c.marks, name)
		}
	}
}

func (c *Cache) markHashlessPins() {
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	for name, marks := range maps.Clone(c.marks) {
		if marks.hashless {
			c.markPins(name, marks.pins)
		}
	}
}

// A set of pins is stored as sorted entries of pinSize bytes: a key, then 1 if it is hashless.
func pinOf(id ID) (pin [pinSize]byte) {
	copy(pin[:], id.Key[:])
	if id.Hashless {
		pin[pinSize-1] = 1
	}
	return pin
}

func hasPin(set []byte, id ID) bool {
	pin := pinOf(id)
	_, found := sort.Find(len(set)/pinSize, func(i int) int { return bytes.Compare(pin[:], set[i*pinSize:][:pinSize]) })
	return found
}

func mergePins(a, b []byte) []byte {
	if len(a) == 0 || bytes.Equal(a, b) {
		return b
	}
	return encodePins(append(decodePins(a), decodePins(b)...))
}

func encodePins(ids []ID) []byte {
	pins := make([][pinSize]byte, len(ids))
	for i, id := range ids {
		pins[i] = pinOf(id)
	}
	slices.SortFunc(pins, func(a, b [pinSize]byte) int { return bytes.Compare(a[:], b[:]) })
	data := make([]byte, 0, len(pins)*pinSize)
	for _, pin := range slices.Compact(pins) {
		data = append(data, pin[:]...)
	}
	return data
}

func decodePins(data []byte) []ID {
	ids := make([]ID, 0, len(data)/pinSize)
	for ; len(data) >= pinSize; data = data[pinSize:] {
		ids = append(ids, ID{cache.Key(data), data[pinSize-1] != 0})
	}
	return ids
}

// pinKinds maps objects to the reason that they are pinned.
type pinKinds map[cache.Digest]PinKind

// pins reads every pin set.
func (c *Cache) pins() (pinKinds, error) {
	names, err := c.listWithMirrored(pinPrefix)
	if err != nil {
		return nil, err
	}
	all := pinKinds{}
	for _, name := range names { // sorted, so an asset that equals an index counts as kept
		kind := KeptPins
		if strings.HasPrefix(name, pinPrefix+string(IndexPins)) {
			kind = IndexPins
		}
		data, err := c.MirroredRecord(name)
		if err != nil {
			return nil, fmt.Errorf("read the pins: %w", err)
		}
		for _, id := range decodePins(data) {
			if d, ok := c.DigestOf(id); ok {
				all[d] = kind
			}
		}
	}
	return all, nil
}

// Unpin drops every pin set of one kind.
func (c *Cache) Unpin(kind PinKind) error {
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	c.pinsChanged()
	c.unmarkPins(pinPrefix + string(kind))
	return c.DeleteRecords(pinPrefix + string(kind))
}

func (c *Cache) pinsChanged() {
	c.pinCache = nil
	c.account.forgetEvictable()
}

// IsKept reports whether an object is among the kept pins.
func (c *Cache) IsKept(d cache.Digest) bool {
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	if changes := c.OutsideChanges(); c.pinCache == nil || changes != c.pinCacheChanges {
		c.pinCacheChanges = changes
		c.pinCache, _ = c.pins() // unreadable pins keep nothing
	}
	return c.pinCache[d] == KeptPins
}

// PinsOtherThan reports whether a set of pins has a member besides these.
func (c *Cache) PinsOtherThan(kind PinKind, owner string, digests []cache.Digest) bool {
	set, _ := c.MirroredRecord(pinPrefix + string(kind) + owner) // an unreadable one pins nothing
	return slices.ContainsFunc(decodePins(set), func(id ID) bool { return !slices.Contains(digests, cache.Digest(id.Key)) })
}
