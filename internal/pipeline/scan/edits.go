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
	for _, rel := range changed {
		f := p.files[rel]
		if f == nil || p.isInput(f) {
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
			a.chosen, edits = append(a.chosen, o), append(edits, Edit{Concept: o.concept, When: o.when, Old: old.object()})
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
		edits[i].New, edits[i].Source = now.object(), now.path
	}
	return edits, true
}

// rereadContent reads a file again. It reports whether the file is still a plain one,
// with no problem before or after, and with the same references.
func (p *Planner) rereadContent(f *file) bool {
	info, err := os.Lstat(p.absolute(f.rel))
	if err != nil || !info.Mode().IsRegular() || len(f.problems) > 0 {
		return false
	}
	if f.excluded {
		return true
	}
	now := &file{rel: f.rel, name: f.name, outputs: f.outputs}
	p.read(now)
	f.content = now.content
	return len(now.problems) == 0 && now.level == f.level && slices.Equal(now.refs, f.refs)
}

// isInput reports whether a generator reads the file besides its own source.
func (p *Planner) isInput(f *file) bool {
	return slices.ContainsFunc(p.manifest.Generators, func(g config.Generator) bool {
		return slices.ContainsFunc(g.Inputs, func(pattern *config.Pattern) bool { return pattern.Matches(f.name) })
	})
}

func (c content) object() release.Object { return release.Object{SHA256: c.digest, Size: c.size} }
