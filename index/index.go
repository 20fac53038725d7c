// Package index reads Satchel's indexes and resolves a concept, such as
// "loading-screen", to the variant that suits a player.
//
// [Parse] tells the three kinds of index apart by content. [Index.For] binds an
// index to a player's [Profile], and the [Resolver] that it returns answers
// lookups without allocating. The package does no I/O of its own. A game needs it
// only for [Profile] and the errors; package loader does the rest.
//
// Everything here is immutable and safe for concurrent use.
package index

import (
	"fmt"
	"io"
	"iter"
	"sort"

	"github.com/satchel/satchel/internal/format/table"
)

// An Index is one snapshot of a game's content.
type Index struct {
	link
	t *table.Table
}

func newIndex(t *table.Table) *Index { return &Index{t.Link(table.Variant{}), t} }

// Kind tells how an index was written.
type Kind int

const (
	// Plain is a list of concepts and paths. Its files never change.
	Plain Kind = iota + 1
	// Manifest is a bundle manifest. Its files may change, so they are revalidated.
	Manifest
	// Built is the index of a release from satchel build.
	Built
)

// Kind returns the index's kind.
func (x *Index) Kind() Kind { return Kind(x.t.Rules.Kind) }

// Len returns the number of concepts.
func (x *Index) Len() int { return x.t.Len() }

// Concepts yields the concepts whose names are not before from, in bytewise order.
// With "" it yields all of them.
func (x *Index) Concepts(from string) iter.Seq[string] {
	return func(yield func(string) bool) {
		i := sort.Search(x.Len(), func(i int) bool { return x.t.Concept(i).Name() >= from })
		for i < x.Len() && yield(x.t.Concept(i).Name()) {
			i++
		}
	}
}

// Core returns the concepts that a built release marks as belonging in the binary.
func (x *Index) Core() []string {
	var core []string
	for i := range x.Len() {
		if c := x.t.Concept(i); c.Core() {
			core = append(core, c.Name())
		}
	}
	return core
}

// find looks a name up as given, and then in its normal form.
func (x *Index) find(name string) (table.Concept, error) {
	c, ok := x.t.Find(name)
	if !ok {
		if normal := Normalize(name); normal != name {
			c, ok = x.t.Find(normal)
		}
	}
	if !ok {
		return c, x.failed(&UnknownError{Name: name, index: x})
	}
	return c, nil
}

// failed returns err, unless a failed read of a compiled index is what caused it.
func (x *Index) failed(err error) error {
	if cause := x.t.Err(); cause != nil {
		return cause
	}
	return err
}

// A Bundle is a set of concepts that are prefetched together.
type Bundle struct {
	Name string
	Auto bool // every client downloads it in the background
}

// Bundles returns the bundles in download order, without those that are locked.
func (x *Index) Bundles() []Bundle {
	bundles := make([]Bundle, x.t.Bundles())
	for i := range bundles {
		bundles[i].Name, bundles[i].Auto = x.t.Bundle(i)
	}
	return bundles
}

// Members returns the concepts of a bundle, without what they depend on.
// If there is no such bundle the error is an [*UnknownError], and for a locked one it matches [ErrLocked].
func (x *Index) Members(bundle string) ([]string, error) {
	normal := Normalize(bundle)
	for i := range x.t.Bundles() {
		if name, _ := x.t.Bundle(i); name == normal {
			return names(x.t.Members(i)), x.t.Err()
		}
	}
	for _, l := range x.t.Rules.Locks {
		if l.Bundle == normal {
			return nil, fmt.Errorf("bundle %q is %w: unlock it with its key", bundle, ErrLocked)
		}
	}
	return nil, x.failed(&UnknownError{Name: bundle, Bundle: true, index: x})
}

func names(concepts []table.Concept) []string {
	if len(concepts) == 0 {
		return nil
	}
	names := make([]string, len(concepts))
	for i, c := range concepts {
		names[i] = c.Name()
	}
	return names
}

// Compiled returns the index in a form that [OpenCompiled] opens without parsing.
// The form is private to one version of this package: keep the text that was
// parsed too. The caller must not change the result.
func (x *Index) Compiled() ([]byte, error) {
	if err := x.Load(); err != nil {
		return nil, err
	}
	return x.t.Bytes(), nil
}

// OpenCompiled opens the result of [Index.Compiled], in a time that does not
// depend on its size. Until [Index.Load] has returned, lookups read from r what
// they need, and fail if r does. If the form is of another version, OpenCompiled
// fails, and the caller parses the text again.
func OpenCompiled(r io.ReaderAt, size int64) (*Index, error) {
	t, err := table.Open(r, size)
	if err != nil {
		return nil, err
	}
	return newIndex(t), nil
}

// Load reads the rest of an index from [OpenCompiled], after which the index no
// longer uses its reader. For any other index it does nothing.
func (x *Index) Load() error { return x.t.Load() }
