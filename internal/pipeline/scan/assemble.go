package scan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// An assembly makes one plan from what the planner knows of each file.
type assembly struct {
	*Planner
	plan     *Plan
	problems problem.List

	chosen   []*output // one for each variant, by concept and then condition
	used     map[*config.Pattern]bool
	members  map[*config.Pattern][]int // the concepts that each selector picks
	variants [][]*output               // of each concept of the index

	trials []*trial

	referred map[*file]bool  // the files that other files name
	sheets   map[string]bool // the concepts in which other files give positions by pixel

	folders     map[string][]string // the bundles that folders make, each as a list of itself
	byLowerName map[string]string   // the files' names; nil until it is needed
}

func newAssembly(p *Planner) *assembly {
	m := p.manifest
	return &assembly{
		Planner:  p,
		problems: slices.Clone(p.manifestProblems),
		used:     map[*config.Pattern]bool{},
		folders:  map[string][]string{},
		members:  map[*config.Pattern][]int{},
		plan: &Plan{
			Manifest: m,
			Files:    map[string][]VariantFile{},
			Locked:   map[string][]LockedVariant{},
			Sources:  make(map[release.Digest]string, len(p.sorted)),
			Index: &release.Index{
				Format: release.Format, DefaultLanguage: m.DefaultLanguage, Qualities: m.Qualities, Windows: m.Windows, Splits: m.Splits,
			},
		},
	}
}

// chooseVariants picks one output for each variant.
func (a *assembly) chooseVariants() {
	a.surveyReferences()
	all := make([]*output, 0, len(a.sorted))
	var leftOut []string
	for _, f := range a.sorted {
		for _, pattern := range f.matched {
			a.used[pattern] = true
		}
		withheld, before := false, len(all)
		for _, o := range f.outputs {
			for _, s := range o.selected {
				a.used[s] = true
			}
			switch o.chosen = false; {
			case a.withholds(o):
				withheld = true
			case o.only == anyKind || (o.only == sheet) == a.isSheet(o):
				a.read(f)
				all = append(all, o)
			}
		}
		if withheld {
			leftOut = append(leftOut, f.name)
		}
		if !f.excluded && (!withheld || len(all) > before) {
			a.problems = append(a.problems, f.problems...)
		}
	}
	a.reportWorkFiles(leftOut)
	slices.SortFunc(all, func(x, y *output) int {
		if c := strings.Compare(x.concept, y.concept); c != 0 {
			return c
		}
		return cmp.Or(cmp.Compare(x.whenKey, y.whenKey), cmp.Compare(x.rank, y.rank), cmp.Compare(x.file.rel, y.file.rel))
	})
	a.chosen = all[:0]
	var last *output
	for _, o := range all {
		o.chosen = last == nil || last.concept != o.concept || last.whenKey != o.whenKey
		switch {
		case o.chosen:
			a.chosen, last = append(a.chosen, o), o
			if o.job == nil {
				a.checkContent(o, o.file.content)
			}
		case last.rank != o.rank: // a supplied file beats a generated one
		case last.file == o.file:
			a.problems.Add(o.file.name, 0, "two [[generate]] tables make %s of it: narrow their files, or their each", o.describe())
		case last.file.name == o.file.name:
			a.problems.Add(o.file.name, 0, "two files have this name, with its accents in different Unicode forms: remove one")
		default:
			a.problems.Add(o.file.name, 0, "this file and %s are both %s: remove or rename one", last.file.name, o.describe())
		}
	}
}

func (o *output) describe() string {
	if o.whenKey == "" {
		return `the concept "` + o.concept + `"`
	}
	return `the variant of "` + o.concept + `" for ` + o.whenKey
}

// contentOf returns an output's bytes, unless a problem stands in the way.
func (a *assembly) contentOf(o *output) (content, bool) {
	c := o.file.content
	if o.job != nil && !a.options.NamesOnly {
		if o.job.product == nil || o.job.product.err != nil {
			return content{}, false
		}
		c = o.job.product.content
	}
	return c, !o.file.broken && !a.leaks(o, c)
}

func (a *assembly) finish() *Plan {
	a.listConcepts()
	a.checkNames()
	a.listBundles()
	a.linkConcepts()
	a.checkPatterns()
	a.checkValues()
	a.plan.Problems = a.problems.Sorted()
	return a.plan
}

func (a *assembly) listConcepts() {
	concepts := make([]release.Concept, 0, len(a.chosen))
	variants := make([]release.Variant, 0, len(a.chosen))
	a.variants = make([][]*output, 0, len(a.chosen))
	for rest := a.chosen; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].concept == rest[0].concept {
			n++
		}
		outputs, first := rest[:n], len(variants)
		rest = rest[n:]
		c, full := a.conceptOf(outputs), a.fullSizes(outputs)
		var missing []Missing
		for _, o := range outputs {
			if o.file.name != o.concept || o.when != nil {
				a.plan.Files[o.concept] = append(a.plan.Files[o.concept], VariantFile{o.when, o.file.name})
			}
			if o.file.foreign {
				a.plan.Foreign = append(a.plan.Foreign, o.file.name)
			}
			if content, ok := a.contentOf(o); ok {
				variants = append(variants, release.Variant{When: o.when, Object: content.object(), Scale: full.scaleOf(o, content), Recipe: a.recipeOf(o)})
				a.plan.Sources[content.digest], c.SecretAllowed = content.path, c.SecretAllowed || content.secret != ""
			} else {
				missing = append(missing, a.missing(o))
			}
		}
		if c.Variants = slices.Clip(variants[first:]); missing != nil {
			a.plan.Broken = append(a.plan.Broken, Broken{c, missing})
		}
		if len(c.Variants) == 0 {
			continue
		}
		for _, o := range outputs {
			for _, s := range o.selected {
				if list := a.members[s]; len(list) == 0 || list[len(list)-1] != len(concepts) {
					a.members[s] = append(list, len(concepts))
				}
			}
		}
		concepts, a.variants = append(concepts, c), append(a.variants, outputs)
	}
	a.plan.Index.Concepts = concepts
}

func (a *assembly) missing(o *output) Missing {
	m := Missing{When: o.when, File: o.file.name}
	if o.job == nil || o.job.generator.Concept == "" {
		m.StandIn = a.absolute(o.file.rel)
	}
	return m
}

// conceptOf returns what follows from the names of a concept's files.
func (a *assembly) conceptOf(outputs []*output) release.Concept {
	c := release.Concept{Name: outputs[0].concept}
	bundles := make([]int, 0, 8)
	for _, o := range outputs {
		if o.template != c.Name && strings.Count(o.template, "{") >= strings.Count(c.Template, "{") {
			c.Template = o.template
		}
		for _, s := range o.selected {
			c.Core = c.Core || a.core[s]
			if i, ok := a.bundleOf[s]; ok {
				bundles = append(bundles, i)
				if b := a.manifest.Bundles[i]; b.Locked {
					a.plan.Locked[c.Name] = append(a.plan.Locked[c.Name], LockedVariant{b.Name, o.when})
				}
			}
		}
	}
	if len(a.manifest.Bundles) == 0 {
		c.Bundles = a.folderBundle(c)
	}
	slices.Sort(bundles)
	for _, i := range slices.Compact(bundles) {
		c.Bundles = append(c.Bundles, a.manifest.Bundles[i].Name)
	}
	return c
}

// folderBundle returns the bundle of a concept's top-level folder, if it has one.
func (a *assembly) folderBundle(c release.Concept) []string {
	folder, _, ok := strings.Cut(cmp.Or(c.Template, c.Name), "/")
	if c.Template != "" && strings.Contains(folder, "{") {
		folder, _, ok = strings.Cut(c.Name, "/")
	}
	if !ok {
		return nil
	}
	if a.folders[folder] == nil {
		a.folders[folder] = []string{folder}
	}
	return a.folders[folder]
}

func (a *assembly) listBundles() {
	x := a.plan.Index
	for _, b := range a.manifest.Bundles {
		x.Bundles = append(x.Bundles, b.Bundle)
	}
	for _, folder := range slices.Sorted(maps.Keys(a.folders)) {
		x.Bundles = append(x.Bundles, release.Bundle{Name: folder})
	}
}
