package devserver

import (
	"os"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/internal/pipeline/scan"
	"github.com/satchel/satchel/internal/pipeline/secret"
	"github.com/satchel/satchel/internal/pipeline/statcache"
)

// restoreDropped gives back the variants that the planner left out, because a file is
// unreadable or broken, or a generator failed. Each
// gets its last good object, or for want of one its file as it is.
func (m *lastGood) restoreDropped(x *release.Index, p *scan.Plan, problems problem.List) {
	restored, kept := map[string]bool{}, map[string]bool{}
	for _, broken := range p.Broken {
		c := broken.Concept
		c.Variants = slices.Clone(c.Variants)
		i, planned := placeOf(p.Index, c.Name)
		if planned {
			c.Needs = x.Concepts[i].Needs
		}
		for _, missing := range broken.Missing {
			old := m.previous(c.Name, missing.When)
			o, ok := objectFor(old, missing.When)
			ok = ok && m.isGood(c.Name, o)
			if ok {
				kept[missing.File], c.Needs = true, slices.Concat(c.Needs, old.Needs)
			} else if o, ok = readAsIs(p, missing); !ok {
				continue
			}
			c.Variants = append(c.Variants, release.Variant{When: missing.When, Object: o, Scale: variantFor(old, missing.When).Scale})
		}
		restored[c.Name] = true
		if planned {
			x.Concepts[i] = c
		} else if len(c.Variants) > 0 {
			x.Concepts = append(x.Concepts, c)
		}
	}
	slices.SortFunc(x.Concepts, func(a, b release.Concept) int { return strings.Compare(a.Name, b.Name) })
	m.relink(x, restored)
	for i, fault := range problems {
		if kept[fault.File] && !fault.Warning && fault.Line == 0 {
			problems[i].Message += keptNote
		}
	}
}

// readAsIs makes an object of a broken file, if it is a plain file in the tree and holds no secret.
func readAsIs(p *scan.Plan, missing scan.Missing) (release.Object, bool) {
	if info, err := os.Lstat(missing.StandIn); err != nil || !info.Mode().IsRegular() || examinerFor(missing.File) == nil {
		return release.Object{}, false
	}
	f, err := os.Open(missing.StandIn)
	if err != nil {
		return release.Object{}, false
	}
	defer f.Close()
	digest, size, err := statcache.HashFile(missing.StandIn)
	if kind, readErr := secret.Find(missing.File, f, size); err != nil || readErr != nil || kind != "" {
		return release.Object{}, false
	}
	p.Sources[digest] = missing.StandIn
	return release.Object{SHA256: digest, Size: size}, true
}

// relink gives restored concepts their places among dependencies.
func (m *lastGood) relink(x *release.Index, restored map[string]bool) {
	for _, old := range m.last.Concepts {
		for _, need := range old.Needs {
			if !restored[need] {
				continue
			}
			if c := conceptNamed(x, old.Name); c != nil {
				c.Needs = present(x, slices.Concat(c.Needs, []string{need}))
			}
		}
	}
	for name := range restored {
		if c := conceptNamed(x, name); c != nil {
			c.Needs = present(x, slices.Clone(c.Needs))
		}
	}
}
