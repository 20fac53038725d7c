package view

import (
	"iter"
	"slices"
	"sync"

	"github.com/satchel/satchel/index"
)

// BakedUse says which concepts a view takes from the baked index instead of its own. It
// lets a new binary load all that was baked into it, whichever index is current.
type BakedUse int

const (
	// BakedForNothing is for an index that the host has given to this very binary.
	BakedForNothing BakedUse = iota

	// BakedForMissing takes the baked concepts that the view's index lacks.
	BakedForMissing

	// BakedForAll takes every baked concept. It is for an index that is older than the
	// baked one, and stays only because of its kept content.
	BakedForAll
)

// A Resolver is an [index.Resolver] that takes some concepts from the baked index.
type Resolver struct {
	*index.Resolver
	use   BakedUse
	baked func() *bakedConcepts // nil with BakedForNothing
}

// bakedConcepts is what a binary carries.
type bakedConcepts struct {
	resolver *index.Resolver
	names    []string // sorted
}

func newResolver(s *Snapshot, setting Setting) Resolver {
	own, _ := s.Index.For(setting.Profile) // it fails only for a profile that is not valid
	if setting.BakedUse == BakedForNothing || setting.Baked == nil || setting.Baked.Digest == s.Digest {
		return Resolver{Resolver: own}
	}
	return Resolver{own, setting.BakedUse, sync.OnceValue(func() *bakedConcepts {
		v := New(setting.Baked, setting)
		b := &bakedConcepts{resolver: v.Resolver.Resolver}
		if v.Index.Kind() != index.Built { // it does not say which of its files were baked
			b.names = slices.Collect(v.Index.Concepts(""))
			return b
		}
		v.Closure(v.Index.Core(), func(variant index.Variant) { b.names = append(b.names, variant.Concept()) })
		slices.Sort(b.names)
		return b
	})}
}

// of returns the resolver that answers for a concept.
func (r *Resolver) of(concept string) *index.Resolver {
	if r.use == BakedForNothing {
		return r.Resolver
	}
	if r.use == BakedForMissing {
		if _, err := r.Resolver.Resolve(concept); err == nil {
			return r.Resolver
		}
	}
	if _, found := slices.BinarySearch(r.baked().names, index.Normalize(concept)); found {
		return r.baked().resolver
	}
	return r.Resolver
}

// Resolve is like [index.Resolver.Resolve].
func (r *Resolver) Resolve(concept string) (index.Variant, error) {
	return r.of(concept).Resolve(concept)
}

// Candidates is like [index.Resolver.Candidates].
func (r *Resolver) Candidates(concept string) ([]index.Variant, error) {
	return r.of(concept).Candidates(concept)
}

// Variants is like [index.Resolver.Variants].
func (r *Resolver) Variants(concept string) ([]index.Variant, error) {
	return r.of(concept).Variants(concept)
}

// Explain is like [index.Resolver.Explain].
func (r *Resolver) Explain(concept string) (index.Explanation, error) {
	return r.of(concept).Explain(concept)
}

// members is like [index.Index.Members], and also knows the bundles that the view takes whole from the baked index.
func (v *View) members(bundle string) ([]string, error) {
	own, err := v.Index.Members(bundle)
	if err == nil || v.Resolver.use == BakedForNothing {
		return own, err
	}
	baked, bakedErr := v.Baked.Index.Members(bundle)
	if bakedErr != nil || slices.ContainsFunc(baked, v.lacksConcept) {
		return nil, err
	}
	return baked, nil
}

// Concepts is like [index.Index.Concepts], and includes those that the view takes from the baked index or an override.
func (v *View) Concepts(from string) iter.Seq[string] {
	names := v.Index.Concepts(from)
	if v.Resolver.use != BakedForNothing {
		names = merged(names, v.Resolver.baked().names, from)
	}
	return merged(names, v.Overrides.Concepts(), from)
}
