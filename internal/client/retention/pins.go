package retention

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/lean"
)

// A pin is a hold that is written down, so that it outlasts its process. Pins are stored in
// groups, each in a record that is named after its content: KIND/OWNER/HASH. So a record never
// changes, and adding a group costs nothing for those that are there.
const pinPrefix = "v1/pins/"

// A PinKind tells why an object is pinned. If there are several reasons, the later one counts.
type PinKind int

const (
	// Unpinned objects may be evicted.
	Unpinned PinKind = iota

	// SparePin is for kept content that nobody is playing now. It gives way to a download that
	// could never fit beside it.
	SparePin

	// IndexPin is for the objects that hold a stored index.
	IndexPin

	// KeptPin is for core and kept content.
	KeptPin
)

var pinFolders = [...]string{SparePin: pinPrefix + "spare/", IndexPin: pinPrefix + "indexes/", KeptPin: pinPrefix + "kept/"}

// pinSize is that of one entry of a group: a key, then 1 if it is hashless.
const pinSize = len(cache.Key{}) + 1

// A PinGroup is a set of objects that are pinned together. It never changes.
type PinGroup struct {
	hash     string
	entries  []byte
	hashless bool // some entries are, and may come to stand for other objects
}

// NewPinGroup returns the group of those objects. It reorders ids.
func NewPinGroup(ids []ID) (g PinGroup) {
	lean.SortFunc(ids, func(a, b ID) int { return bytes.Compare(a.Key[:], b.Key[:]) })
	for _, id := range slices.Compact(ids) {
		var flag byte
		if id.Hashless {
			flag, g.hashless = 1, true
		}
		g.entries = append(append(g.entries, id.Key[:]...), flag)
	}
	g.hash = fmt.Sprintf("%.16x", sha256.Sum256(g.entries))
	return g
}

func decodePins(data []byte) []ID {
	ids := make([]ID, 0, len(data)/pinSize)
	for ; len(data) >= pinSize; data = data[pinSize:] {
		ids = append(ids, ID{cache.Key(data), data[pinSize-1] != 0})
	}
	return ids
}

// Pins are one loader's pins of one kind. All loaders of an index URL write under one name, and
// each holds what it has pinned, so no other can take that away while it runs. Pins are for one
// goroutine at a time.
type Pins struct {
	cache  *Cache
	kind   PinKind
	prefix string
	held   map[string]heldGroup // by the record's name; nil until the first Set
}

type heldGroup struct {
	release func()
	aliases int64 // aliasChanges when its hashless entries were looked up
}

// NewPins returns a loader's pins. owner stands for its index URL. The caller must Release them.
func (c *Cache) NewPins(kind PinKind, owner string) *Pins {
	return &Pins{cache: c, kind: kind, prefix: pinFolders[kind] + owner}
}

// Set pins those groups, in place of all that the owner had. If they are the same as last time,
// it only restores them, so that loaders which disagree do not keep undoing each other's work.
func (p *Pins) Set(groups ...PinGroup) error {
	c, old, wanted := p.cache, p.held, p.byName(groups)
	same := p.isSetTo(wanted)
	stored, err := c.ListRecords(p.prefix)
	surplus, aliases, wrote := setOf(stored), c.aliasChanges(), false
	p.held = map[string]heldGroup{}
	var ended []heldGroup
	for name, g := range wanted {
		h, had := old[name]
		if had && g.hashless && h.aliases != aliases {
			ended, had = append(ended, h), false
		}
		if !had {
			h = heldGroup{p.hold(g), aliases}
		}
		if !surplus[name] {
			err, wrote = errors.Join(err, c.SetRecord(name, g.entries)), true
		}
		p.held[name] = h
		delete(surplus, name)
	}
	for name, h := range old {
		if _, stays := p.held[name]; !stays {
			ended = append(ended, h)
		}
	}
	// What a failed write was to replace must stay.
	if !same && err == nil {
		for name := range surplus {
			err, wrote = errors.Join(err, c.SetRecord(name, nil)), true
		}
	}
	for _, h := range ended {
		h.release()
	}
	if wrote {
		c.books.pinWrites.Add(1)
	}
	return err
}

func (p *Pins) hold(g PinGroup) (release func()) {
	if p.kind == SparePin {
		return func() {}
	}
	digests := p.cache.digestsIn(g.entries)
	for _, id := range decodePins(g.entries) {
		if id.Hashless {
			digests = append(digests, id.Mark())
		}
	}
	return p.cache.Hold(digests...)
}

func (c *Cache) digestsIn(entries []byte) (digests []cache.Digest) {
	for _, id := range decodePins(entries) {
		if d, ok := c.DigestOf(id); ok {
			digests = append(digests, d)
		}
	}
	return digests
}

// countChanges adds up how Set would change the number of pins, and of holds, on each object.
func (p *Pins) countChanges(groups []PinGroup, pins, holds map[cache.Digest]int) {
	count := func(entries []byte, step int, held bool) {
		for _, d := range p.cache.digestsIn(entries) {
			if pins[d] += step; held && p.kind != SparePin {
				holds[d] += step
			}
		}
	}
	wanted := p.byName(groups)
	if p.isSetTo(wanted) {
		return
	}
	stored, _ := p.cache.ListRecords(p.prefix) // then Set would delete none
	for _, name := range stored {
		if _, stays := wanted[name]; !stays {
			entries, _ := p.cache.Record(name) // an unreadable one pins nothing
			_, held := p.held[name]
			count(entries, -1, held)
		}
		delete(wanted, name)
	}
	for _, g := range wanted {
		count(g.entries, +1, false)
	}
}

// byName returns the groups that need a record.
func (p *Pins) byName(groups []PinGroup) map[string]PinGroup {
	named := map[string]PinGroup{}
	for _, g := range groups {
		if len(g.entries) > 0 {
			named[p.prefix+"/"+g.hash] = g
		}
	}
	return named
}

func (p *Pins) isSetTo(groups map[string]PinGroup) bool {
	return p.held != nil && maps.EqualFunc(p.held, groups, func(heldGroup, PinGroup) bool { return true })
}

// Stored returns what the owner's records pin, whichever loader wrote them.
func (p *Pins) Stored() []ID { return p.cache.storedPins(p.prefix) }

// storedPins leaves out what cannot be read.
func (c *Cache) storedPins(prefix string) (ids []ID) {
	names, _ := c.ListRecords(prefix)
	for _, name := range names {
		data, _ := c.Record(name)
		ids = append(ids, decodePins(data)...)
	}
	return ids
}

// Release ends the holds. The records stay.
func (p *Pins) Release() {
	for _, h := range p.held {
		h.release()
	}
	p.held = nil
}

// Unpin deletes every owner's pins of some kinds.
func (c *Cache) Unpin(kinds ...PinKind) (err error) {
	defer c.books.pinWrites.Add(1)
	for _, kind := range kinds {
		err = errors.Join(err, c.DeleteRecords(pinFolders[kind]))
	}
	return err
}

// IsKept reports whether an object is pinned as core or kept content.
func (c *Cache) IsKept(d cache.Digest) bool {
	pinOf, err := c.pinsNow()
	return err == nil && (pinOf(d) == KeptPin || pinOf(d) == SparePin)
}

func kindOfRecord(name string) PinKind {
	return PinKind(max(0, slices.IndexFunc(pinFolders[:], func(folder string) bool { return folder != "" && strings.HasPrefix(name, folder) })))
}
