package view

import (
	"iter"
	"maps"
	"net/url"
	"strings"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/format/table"
)

// A Snapshot is one index, and the URL that its paths resolve against.
type Snapshot struct {
	Index  *index.Index
	Digest cache.Digest // of the index's text
	Base   Base

	// Parts are those of the locked bundles that Index includes, and Sealed their files.
	Parts  []*Part
	Sealed []seal.Files

	public  *Snapshot // the same index with no part, or nil if this is it
	keyless *Snapshot // what a run has before it unlocks, if the parts change its concepts' variants
}

// Named yields the object of every variant of some concepts. It fills a path that has variables
// with each of the sets of values.
func (s *Snapshot) Named(concepts iter.Seq[string], values []map[string]string) iter.Seq[retention.Named] {
	if s.Index.Kind() == index.Built {
		values = nil // its paths have no variables
	}
	return func(yield func(retention.Named) bool) {
		var pacer Pacer
		for _, set := range append([]map[string]string{{}}, values...) {
			r, err := s.Index.For(profileWith(set))
			if err != nil {
				continue
			}
			for concept := range concepts {
				variants, _ := r.Variants(concept) // an unknown concept has none
				for _, v := range variants {
					if !yield(s.named(v)) {
						return
					}
				}
				pacer.Step()
			}
		}
	}
}

func (s *Snapshot) named(v index.Variant) retention.Named {
	n, o := retention.Named{ID: s.ID(v)}, table.ObjectOf(v)
	for _, p := range o.Patches {
		n.Sources = append(n.Sources, cache.Digest(p.From))
	}
	for _, d := range o.Deltas {
		n.Sources = append(n.Sources, cache.Digest(d.From))
	}
	if o.HasChunks() {
		n.Concept, n.Table = v.Concept(), cache.Digest(o.Chunks.SHA256)
	}
	return n
}

// profileWith returns a profile that fills a path with those values.
func profileWith(values map[string]string) index.Profile {
	p := index.Profile{
		Language: values[release.Language], Quality: values[release.Quality], Platform: values[release.Platform],
		Variables: maps.Clone(values),
	}
	if p.Quality != "" {
		p.Qualities = []string{p.Quality}
	}
	maps.DeleteFunc(p.Variables, func(variable, _ string) bool { return release.IsStandard(variable) })
	return p
}

// A Pacer lets the game run during a walk over many concepts. The zero value is ready for use.
type Pacer int

// Step counts one concept, and yields now and then.
func (p *Pacer) Step() {
	*p++
	if *p%128 == 0 {
		pace.Yield()
	}
}

// ID returns the identity of a variant's object.
func (s *Snapshot) ID(v index.Variant) retention.ID {
	if d, ok := v.Digest(); ok {
		return retention.ByDigest(d)
	}
	address := s.Base.Resolve(v.Path())
	// A remote index may not read a local file. The transport refuses the download, and
	// another identity keeps the index from a copy that is already cached.
	if strings.HasPrefix(address, "file:") && s.Base.url.Scheme != "file" {
		address = s.Base.text + " " + address
	}
	return retention.ByURL(address)
}

// A Base is the folder of an index's URL, with no credentials and no query.
type Base struct {
	url  *url.URL
	text string
}

// BaseOf returns the base of an index's URL. One that does not parse gives a base
// against which nothing can be downloaded.
func BaseOf(indexURL string) Base {
	u, err := url.Parse(indexURL)
	if err != nil || !u.IsAbs() {
		return Base{&url.URL{Path: "/"}, "/"}
	}
	u = u.ResolveReference(&url.URL{Path: "./"})
	u.User = nil
	return Base{u, u.String()}
}

// String returns the base's URL, which ends in a slash.
func (b Base) String() string { return b.text }

// Resolve returns the absolute URL for an escaped reference.
func (b Base) Resolve(ref string) string {
	// Nearly every reference just descends, and parsing would triple the cost of a plan.
	if ref != "" && ref[0] != '/' && ref[0] != '.' && !strings.ContainsAny(ref, ":?") && !strings.Contains(ref, "/.") {
		return b.text + ref
	}
	u, err := b.url.Parse(ref)
	if err != nil {
		return ref // the transport says what is wrong with it
	}
	return u.String()
}
