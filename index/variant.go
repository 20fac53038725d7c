package index

import (
	"maps"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
	"github.com/satchel/satchel/internal/format/urlpath"
)

// A Variant is one form of a concept, as a [Resolver] found it. The zero value
// is not usable.
type Variant struct {
	r       *Resolver
	concept table.Concept
	v       table.Variant
	link    // to v, for the loader

	// For a path with variables: which of the fallback's choices fill them.
	language, quality int32
}

type link = table.Link

// Concept returns the concept's name as the index spells it.
func (v Variant) Concept() string { return v.concept.Name() }

// Core reports whether the concept belongs in the game's binary.
func (v Variant) Core() bool { return v.concept.Core() }

// Needs returns the concepts that the concept depends on directly.
func (v Variant) Needs() []string { return names(v.concept.Needs()) }

// Size returns the object's size in bytes, or -1 if the index does not say.
func (v Variant) Size() int64 { return max(v.v.Size(), -1) }

// Scale returns an image's size as a fraction of its full size: 0.5 for a quality tier of
// half the width and height. It is 1 for anything without tiers.
func (v Variant) Scale() float64 {
	if scale := v.v.Scale(); scale > 0 {
		return scale
	}
	return 1
}

// Digest returns the object's SHA-256, and whether the index gives one.
func (v Variant) Digest() (sha256 [32]byte, ok bool) {
	d := v.v.Digest()
	return d, d != release.Digest{}
}

// When returns the value of each variable that the variant is for.
func (v Variant) When() map[string]string {
	when := map[string]string{}
	maps.Copy(when, v.selector())
	if v.v.Flags() != 0 {
		for name := range urlpath.Variables(v.typedPath()) {
			when[name] = v.lookup(name)
		}
	}
	return when
}

func (v Variant) selector() map[string]string {
	if selectors := v.r.x.t.Rules.Selectors; uint64(v.v.Selector()) < uint64(len(selectors)) {
		return selectors[v.v.Selector()]
	}
	return nil
}

// Path returns the escaped URL reference of the object's file, which resolves
// against the index's URL.
func (v Variant) Path() string {
	if v.r.x.Kind() == Built {
		o, _ := v.r.x.t.Delivery(v.v)
		return o.File().Path
	}
	path, _ := urlpath.Expand(v.typedPath(), v.lookup) // check has passed
	return path
}

func (v Variant) typedPath() string { return v.r.x.t.Path(v.v) }

func (v Variant) lookup(name string) string {
	switch name {
	case release.Language:
		return v.r.languageDir[v.language]
	case release.Quality:
		return v.r.qualities[v.quality]
	}
	return v.r.Variable(name)
}

// check reports a variable in the path that has no usable value.
func (v Variant) check() error {
	for name := range urlpath.Variables(v.typedPath()) {
		if err := urlpath.CheckValue(name, v.lookup(name)); err != nil {
			return err
		}
	}
	return nil
}

// appendExpansions appends the variant once for each way to fill its path.
// Language outranks quality.
func (v Variant) appendExpansions(list []Variant) []Variant {
	flags := v.v.Flags()
	languages, qualities := 1, 1
	if flags&table.UsesLanguage != 0 {
		languages = len(v.r.languageDir)
	}
	if flags&table.UsesQuality != 0 {
		qualities = len(v.r.qualities)
	}
	for i := range languages * qualities {
		v.language, v.quality = int32(i/qualities), int32(i%qualities)
		if flags == 0 || v.check() == nil {
			list = append(list, v)
		}
	}
	return list
}
