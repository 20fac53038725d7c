package devserver

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/internal/pipeline/scan"
)

// eagerBytes bounds what one rebuild copies before it is served, and
// the size of an object that is copied without being asked for.
const eagerBytes = 256 << 20

// What became of a broken file, as the end of its problem's message.
const (
	keptNote = " (games keep the last good version)"
	asIsNote = " (it is served as it is)"
)

// lastGood turns plans into the indexes that games get, in which a variant whose file
// is broken keeps its last good object.
type lastGood struct {
	root   string
	copies *copyStore

	last    *release.Index
	deleted map[string]deletion // concepts that were deleted lately
	faults  map[use]problem.Problem
}

// A use is an object under one name. The same bytes may be a broken image under one
// and a fine text under another.
type use struct {
	name   string
	digest release.Digest
}

type deletion struct {
	concept release.Concept
	at      time.Time
}

// A fresh variant is one whose object is not what games have.
type fresh struct {
	concept *release.Concept
	variant int
	object  release.Object
	old     *release.Concept // nil if the concept is new
	source  string           // a file that holds the object

	fault problem.Problem // zero if it seems sound
	err   error           // from copying it
}

// apply returns the index to serve, its problems, and the objects that are still to be
// copied.
func (m *lastGood) apply(ctx context.Context, p *scan.Plan) (*release.Index, problem.List, []release.Object) {
	x, problems := new(*p.Index), slices.Clone(p.Problems)
	x.Concepts = slices.Clone(x.Concepts)
	if len(p.Broken) > 0 {
		m.restoreDropped(x, p, problems)
	}
	changes, later := m.compare(x, p), []release.Object(nil)
	total := sizeOf(changes)
	if total > eagerBytes {
		slices.SortFunc(changes, func(a, b *fresh) int { return cmp.Compare(a.object.Size, b.object.Size) })
	}
	for i := len(changes); total > eagerBytes; changes = changes[:i] {
		i--
		total, later = total-changes[i].object.Size, append(later, changes[i].object)
	}
	_ = parallel.Each(ctx, parallel.Cores(), changes, func(_ context.Context, f *fresh) error { // fails only at shutdown
		m.examine(f)
		return nil
	})
	for _, f := range changes {
		m.substitute(x, f, &problems)
	}
	m.warnOfFaults(x, &problems)
	m.last = x
	return x, problems.Sorted(), later
}

func sizeOf(changes []*fresh) (total int64) {
	for _, f := range changes {
		total += f.object.Size
	}
	return total
}

// compare lists the variants that differ from those served, and notes what has left.
func (m *lastGood) compare(x *release.Index, p *scan.Plan) (changes []*fresh) {
	now := time.Now()
	maps.DeleteFunc(m.deleted, func(_ string, d deletion) bool { return now.Sub(d.at) > retention })
	for served, c := range pairConcepts(m.last, x) {
		if served != nil && (c == nil || len(served.Variants) > len(c.Variants)) {
			m.deleted[served.Name] = deletion{*served, now}
		}
		if c == nil {
			continue
		}
		for n, v := range c.Variants {
			if o, ok := objectFor(served, v.When); !ok || o.SHA256 != v.SHA256 {
				changes = append(changes, &fresh{concept: c, variant: n, object: v.Object, old: m.previous(c.Name, v.When), source: p.Sources[v.SHA256]})
			}
		}
	}
	return changes
}

// previous returns a concept as it was when it last had the variant, or nil.
func (m *lastGood) previous(name string, when map[string]string) *release.Concept {
	c := conceptNamed(m.last, name)
	if _, ok := objectFor(c, when); ok {
		return c
	}
	if d, ok := m.deleted[name]; ok {
		return &d.concept
	}
	return nil
}

// examine copies a fresh object, and looks for damage.
func (m *lastGood) examine(f *fresh) {
	o := f.object
	f.err = m.copies.keep(o, f.source)
	if f.err != nil {
		return
	}
	name := m.fileOf(f)
	if examiner := examinerFor(name); examiner != nil && o.Size <= maxExamined {
		data, err := m.copies.read(o)
		f.err = err
		if err == nil {
			if err := examiner(data); err != nil {
				f.fault = problem.Problem{File: name, Message: err.Error()}
			}
		}
	}
}

// fileOf names the file of a variant. The plan knows one for each object, but that may
// be another with the same bytes.
func (m *lastGood) fileOf(f *fresh) string {
	name := fillTemplate(f.concept, f.concept.Variants[f.variant].When)
	location := filepath.Join(m.root, filepath.FromSlash(name))
	if location == f.source {
		return name
	}
	if info, err := os.Stat(location); err == nil && info.Size() == f.object.Size {
		return name
	}
	if rel, err := filepath.Rel(m.root, f.source); err == nil && filepath.IsLocal(rel) {
		return filepath.ToSlash(rel)
	}
	return filepath.Base(f.source) // it is generated
}

// substitute puts the last good object in place of a fresh one that cannot be served.
func (m *lastGood) substitute(x *release.Index, f *fresh, problems *problem.List) {
	if f.err == nil && f.fault.File == "" {
		return
	}
	c := f.concept
	old, had := objectFor(f.old, c.Variants[f.variant].When)
	switch {
	case f.err != nil:
		if !errors.Is(f.err, errChanged) { // else the watcher is about to report it
			problems.Add(m.fileOf(f), 0, "it cannot be copied for serving: %v", f.err)
		}
	case had && m.isGood(c.Name, old):
		f.fault.Message += keptNote
		*problems = append(withoutWarnings(*problems, f.fault.File), f.fault)
	default:
		m.faults[use{c.Name, f.object.SHA256}], had = f.fault, false
	}
	if had {
		c.Variants = slices.Clone(c.Variants)
		c.Variants[f.variant] = variantFor(f.old, c.Variants[f.variant].When)
		c.Needs = present(x, slices.Concat(c.Needs, f.old.Needs))
	}
}

func (m *lastGood) isGood(concept string, o release.Object) bool {
	_, faulty := m.faults[use{concept, o.SHA256}]
	return !faulty && m.copies.has(o.SHA256)
}

// warnOfFaults reports the broken files that are served for want of a good version.
func (m *lastGood) warnOfFaults(x *release.Index, problems *problem.List) {
	faulty := map[string]bool{}
	var warnings problem.List
	for u, fault := range m.faults {
		has := func(v release.Variant) bool { return v.SHA256 == u.digest }
		if c := conceptNamed(x, u.name); c != nil && slices.ContainsFunc(c.Variants, has) {
			faulty[fault.File] = true
			warnings = append(warnings, asIs(fault))
		} else if !slices.ContainsFunc(m.deleted[u.name].concept.Variants, has) {
			delete(m.faults, u)
		}
	}
	*problems = append(slices.DeleteFunc(*problems, func(p problem.Problem) bool { return faulty[p.File] && p.Line == 0 }), warnings...)
}

func asIs(fault problem.Problem) problem.Problem {
	return problem.Problem{File: fault.File, Message: fault.Message + asIsNote, Warning: true}
}

// withoutWarnings removes what the planner said of a file that it could not read well.
func withoutWarnings(problems problem.List, file string) problem.List {
	return slices.DeleteFunc(problems, func(p problem.Problem) bool { return p.Warning && p.File == file })
}

// variantFor returns the zero value if there is no such variant, or no concept.
func variantFor(c *release.Concept, when map[string]string) release.Variant {
	if c != nil {
		for _, v := range c.Variants {
			if sameCondition(v.When, when) {
				return v
			}
		}
	}
	return release.Variant{}
}

func objectFor(c *release.Concept, when map[string]string) (release.Object, bool) {
	o := variantFor(c, when).Object
	return o, o.SHA256 != release.Digest{}
}

func placeOf(x *release.Index, name string) (int, bool) {
	return slices.BinarySearchFunc(x.Concepts, name, func(c release.Concept, name string) int { return strings.Compare(c.Name, name) })
}

func conceptNamed(x *release.Index, name string) *release.Concept {
	if i, ok := placeOf(x, name); ok {
		return &x.Concepts[i]
	}
	return nil
}

// present sorts names, and drops repeats and those that the index lacks.
func present(x *release.Index, names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return conceptNamed(x, name) == nil })
}
