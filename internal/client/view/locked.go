package view

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/format/table"
)

// A Part is a locked bundle's part of an index.
type Part struct {
	table.Part
	Digest cache.Digest // of its text
	files  seal.Files
}

// ParsePart reads the text of the part to which a key leads.
func ParsePart(l release.Lock, key seal.Key, digest cache.Digest, text []byte) (*Part, error) {
	var extras struct {
		Links  map[string][]string
		Sealed release.SealedNames
	}
	x, err := index.Parse(text)
	if err == nil && x.Kind() != index.Built {
		err = errors.New("it is not a built index")
	}
	if err == nil {
		err = json.Unmarshal(text, &extras)
	}
	if err != nil {
		return nil, fmt.Errorf("the index of locked bundle %q: %w", l.Bundle, err)
	}
	return &Part{table.Part{Table: table.Of(x), Lock: l, Links: extras.Links}, digest, seal.Files{Key: key, Names: extras.Sealed}}, nil
}

// Locks returns the index's locked bundles, including those whose parts the snapshot has.
func (s *Snapshot) Locks() []release.Lock { return table.Of(s.Index).Rules.Locks }

// Part returns the part of a locked bundle, or nil if the snapshot lacks it.
func (s *Snapshot) Part(l release.Lock) *Part {
	if i := slices.IndexFunc(s.Parts, func(p *Part) bool { return p.Lock.KeyID == l.KeyID }); i >= 0 {
		return s.Parts[i]
	}
	return nil
}

// With returns the same index with those parts, which are in the order of its locks, and no others.
// keyless, which may be nil, is what a game has before it unlocks anything.
func (s *Snapshot) With(parts []*Part, keyless *Snapshot) (*Snapshot, error) {
	if s.public != nil {
		s = s.public
	}
	if len(parts) == 0 {
		return s, nil
	}
	joined := &Snapshot{Digest: s.Digest, Base: s.Base, Parts: parts, public: s}
	tables, concepts := make([]table.Part, len(parts)), s.Index.Len()
	for i, p := range parts {
		tables[i], concepts, joined.Sealed = p.Part, concepts+p.Len(), append(joined.Sealed, p.files)
	}
	t, err := table.Merge(table.Of(s.Index), tables)
	if err == nil {
		joined.Index, err = index.OpenCompiled(bytes.NewReader(t.Bytes()), int64(len(t.Bytes())))
	}
	if err != nil {
		return nil, err
	}
	if t.Len() < concepts {
		joined.keyless = keyless
	}
	return joined, joined.Index.Load()
}

// Whole returns the same index with every part that the cache has, together with its key.
func (s *Snapshot) Whole(c *retention.Cache) (*Snapshot, error) {
	var parts []*Part
	for _, l := range s.Locks() {
		p := s.Part(l)
		if key, ok := c.KeyTo(l); ok && p == nil {
			var err error
			if p, err = CachedPart(c, l, key); err != nil && !errors.Is(err, cache.ErrMissing) {
				return nil, err
			}
		}
		if p != nil {
			parts = append(parts, p)
		}
	}
	if len(parts) == len(s.Parts) {
		return s, nil
	}
	return s.With(parts, nil)
}

// CachedPart reads a part from the cache.
func CachedPart(c *retention.Cache, l release.Lock, key seal.Key) (*Part, error) {
	entry, err := key.OpenEntry(l)
	if err != nil {
		return nil, err
	}
	text, err := c.ReadAll(cache.Digest(entry.SHA256))
	if err != nil {
		return nil, err
	}
	return ParsePart(l, key, cache.Digest(entry.SHA256), text)
}

// UnlockedAs returns the view with the bundles that a later one has unlocked since, or nil if
// that has none, or is of another release.
func (v *View) UnlockedAs(later *View) *View {
	if later == nil || later.Digest != v.Digest || len(later.Parts) <= len(v.Parts) {
		return nil
	}
	return New(later.Snapshot, v.Setting)
}
