package scan

import (
	"context"
	"maps"
	"os"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
)

// An Edit gives one variant of the last plan another object.
type Edit struct {
	Concept  string
	When     map[string]string
	Old, New release.Object
	Source   string // the path on disk of the new object
}

// Edits is [Planner.Update] for the usual save, which changes only the bytes of some files.
// Its time does not depend on the size of the tree. The paths are relative to the source
// folder, with slashes. If anything else has changed, such as the list of files, a
// dependency or a problem, ok is false and the caller must Update with the same paths.
func (p *Planner) Edits(ctx context.Context, changed ...string) (edits []Edit, ok bool) {
	if !p.scanned || len(p.links) > 0 { // a link changes with its target
		return nil, false
	}
	a := &assembly{Planner: p, used: map[*config.Pattern]bool{}}
	var before []traits
	for _, rel := range changed {
		f := p.files[rel]
		if f == nil || f.input {
			return nil, false
		}
		for _, o := range f.outputs {
			if !o.chosen {
				continue
			}
			old, sound := a.contentOf(o)
			if !sound {
				return nil, false
			}
			a.chosen, before = append(a.chosen, o), append(before, old.traits)
			edits = append(edits, Edit{Concept: o.concept, When: o.when, Old: old.object()})
		}
		if !p.rereadContent(f) {
			return nil, false
		}
	}
	made := p.made // generate keeps only the products of the outputs that it is given
	err := a.generate(ctx)
	maps.Copy(made, p.made)
	p.made = made
	if err != nil || len(a.problems) > 0 {
		return nil, false
	}
	for i, o := range a.chosen {
		now, _ := a.contentOf(o) // sound, since there is no problem
		if now.traits != before[i] {
			return nil, false
		}
		edits[i].New, edits[i].Source = now.object(), now.path
	}
	return edits, true
}

// rereadContent reads a file again. It reports whether the file is still a plain one,
// with no problem before or after, and with the same references and traits.
func (p *Planner) rereadContent(f *file) bool {
	info, err := os.Lstat(p.absolute(f.rel))
	if err != nil || !info.Mode().IsRegular() || len(f.problems) > 0 {
		return false
	}
	if !f.read {
		return true // no plan uses its content
	}
	now := &file{rel: f.rel, name: f.name, outputs: f.outputs}
	p.read(now)
	same := now.content.traits == f.content.traits && now.level == f.level && now.foreign == f.foreign && slices.Equal(now.refs, f.refs)
	f.content = now.content
	return same && len(now.problems) == 0
}

func (c content) object() release.Object { return release.Object{SHA256: c.digest, Size: c.size} }
