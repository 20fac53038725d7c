package devserver

import (
	"cmp"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/internal/pipeline/scan"
)

// maxEdits is how many edited variants a head may list before games get a whole index again.
const maxEdits = 1000

// An Edition is what the server offers at one moment. It never changes.
type Edition struct {
	Sequence uint64
	Problems problem.List

	// Changed and Removed name the concepts that differ from the edition before.
	Changed, Removed []string

	Built time.Time
	Took  time.Duration

	// The edition's index is the one of the last full rebuild, with the edits applied.
	rebuilt *release.Index
	sources map[release.Digest]string
	files   map[string][]scan.VariantFile
	index   func() *release.Index

	// Since the edition numbered editsSince, nothing has changed but these variants' objects.
	editsSince uint64
	edits      map[variantPlace]edit

	replaced chan struct{}
}

type variantPlace struct {
	concept string
	variant int
}

type edit struct {
	object   release.Object
	source   string // a file that holds the object, if sources has none
	sequence uint64 // of the edition that made the edit
}

// Replaced returns a channel that is closed when there is a later edition.
func (e *Edition) Replaced() <-chan struct{} { return e.replaced }

// Index returns the edition's index, which the caller must not change.
func (e *Edition) Index() *release.Index { return e.index() }

// Concept returns the concept of that name, or nil.
func (e *Edition) Concept(name string) *release.Concept { return conceptNamed(e.Index(), name) }

// FileOf returns the path in the source folder of the file that gives a variant. For a
// published variant, that is the path at which a file would replace it.
func (e *Edition) FileOf(c *release.Concept, when map[string]string) string {
	for _, f := range e.files[c.Name] {
		if sameCondition(f.When, when) {
			return f.Name
		}
	}
	return fillTemplate(c, when)
}

// fillTemplate returns the usual path of a variant's file.
func fillTemplate(c *release.Concept, when map[string]string) string {
	name := cmp.Or(c.Template, c.Name)
	for variable, value := range when {
		name = strings.ReplaceAll(name, "{"+variable+"}", value)
	}
	if c.Template != "" && strings.Contains(name, "{") { // the variant is the one for everybody else
		return c.Name
	}
	return name
}

func (e *Edition) applyEdits() *release.Index {
	if len(e.edits) == 0 {
		return e.rebuilt
	}
	x := new(*e.rebuilt)
	x.Concepts = slices.Clone(x.Concepts)
	for place, edit := range e.edits {
		c := conceptNamed(x, place.concept)
		c.Variants = slices.Clone(c.Variants)
		c.Variants[place.variant].Object = edit.object
	}
	return x
}

// editsAfter lists what has changed since an earlier edition, in a fixed order.
func (e *Edition) editsAfter(sequence uint64) (list []release.Edit) {
	for place, edit := range e.edits {
		if edit.sequence > sequence {
			list = append(list, release.Edit{Concept: place.concept, Variant: place.variant, SHA256: edit.object.SHA256, Size: edit.object.Size})
		}
	}
	slices.SortFunc(list, func(a, b release.Edit) int { return cmp.Or(cmp.Compare(a.Concept, b.Concept), a.Variant-b.Variant) })
	return list
}

// sourceOf returns a file that held an object when the edition was made.
func (e *Edition) sourceOf(d release.Digest) (string, bool) {
	for _, edit := range e.edits {
		if edit.object.SHA256 == d && edit.source != "" {
			return edit.source, true
		}
	}
	source, ok := e.sources[d]
	return source, ok
}

// A difference is what separates an edition's index from the one before.
type difference struct {
	changed, removed []string
	edits            map[variantPlace]edit
	beyondEdits      bool // the edits are not all of it
}

func compareIndexes(old, x *release.Index) difference {
	a, b := *old, *x
	a.Concepts, b.Concepts = nil, nil
	d := difference{edits: map[variantPlace]edit{}, beyondEdits: !reflect.DeepEqual(a, b)}
	for before, now := range pairConcepts(old, x) {
		switch {
		case now == nil:
			d.removed, d.beyondEdits = append(d.removed, before.Name), true
		case before == nil || !sameButForObjects(before, now):
			d.changed, d.beyondEdits = append(d.changed, now.Name), true
		case !sameObjects(before, now):
			d.changed = append(d.changed, now.Name)
			for i, v := range now.Variants {
				if !sameObject(v, before.Variants[i]) {
					d.edits[variantPlace{now.Name, i}] = edit{object: v.Object}
					d.beyondEdits = d.beyondEdits || v.Compressed() // a published object has come back
				}
			}
		}
	}
	return d
}

// pairConcepts yields the concepts of two indexes by name. Where one lacks a name, it yields nil.
func pairConcepts(old, x *release.Index) iter.Seq2[*release.Concept, *release.Concept] {
	return func(yield func(before, now *release.Concept) bool) {
		for a, b := old.Concepts, x.Concepts; len(a)+len(b) > 0; {
			var before, now *release.Concept
			switch {
			case len(a) > 0 && len(b) > 0 && a[0].Name == b[0].Name:
				before, now, a, b = &a[0], &b[0], a[1:], b[1:]
			case len(b) == 0 || len(a) > 0 && a[0].Name < b[0].Name:
				before, a = &a[0], a[1:]
			default:
				now, b = &b[0], b[1:]
			}
			if !yield(before, now) {
				return
			}
		}
	}
}

func sameButForObjects(a, b *release.Concept) bool {
	return a.Template == b.Template && a.Core == b.Core && a.SecretAllowed == b.SecretAllowed && slices.Equal(a.Bundles, b.Bundles) && slices.Equal(a.Needs, b.Needs) &&
		slices.EqualFunc(a.Variants, b.Variants, func(v, w release.Variant) bool { return sameCondition(v.When, w.When) && v.Scale == w.Scale })
}

func sameCondition(a, b map[string]string) bool { return len(a)+len(b) == 0 || maps.Equal(a, b) }

func sameObjects(a, b *release.Concept) bool {
	return slices.EqualFunc(a.Variants, b.Variants, sameObject)
}

func sameObject(v, w release.Variant) bool {
	return v.SHA256 == w.SHA256 && v.Zstd == w.Zstd && v.Chunks == w.Chunks && slices.Equal(v.Patches, w.Patches) && slices.Equal(v.Deltas, w.Deltas)
}

// publish completes an edition and serves it. One that equals the current one keeps its
// number, and wakes nobody.
func (s *Server) publish(e *Edition, d difference, began time.Time) {
	e.index = sync.OnceValue(e.applyEdits)
	old := s.Edition()
	if old != nil && len(d.changed) == 0 && !d.beyondEdits && slices.Equal(old.Problems, e.Problems) {
		e.Sequence, e.Built, e.Took, e.replaced = old.Sequence, old.Built, old.Took, old.replaced
		e.editsSince, e.edits = old.editsSince, old.edits
		s.current.Store(e) // its objects may be in other files now
		return
	}
	// The clock keeps a restarted server from repeating a number. Microseconds stay
	// exact in JavaScript.
	e.Built, e.replaced = time.Now(), make(chan struct{})
	e.Sequence, e.Took, e.Changed, e.Removed = uint64(e.Built.UnixMicro()), e.Built.Sub(began), d.changed, d.removed
	if old != nil {
		e.Sequence = max(e.Sequence, old.Sequence+1)
	}
	e.editsSince = e.Sequence
	if old != nil && !d.beyondEdits && len(old.edits)+len(d.edits) <= maxEdits {
		e.editsSince, e.edits = old.editsSince, make(map[variantPlace]edit, len(old.edits)+len(d.edits))
		maps.Copy(e.edits, old.edits)
		for place, edit := range d.edits {
			edit.sequence = e.Sequence
			e.edits[place] = edit
		}
	}
	s.sequences.Store(e.Sequence, true)
	s.current.Store(e)
	if old != nil {
		close(old.replaced)
	}
	s.options.Built(e)
}
