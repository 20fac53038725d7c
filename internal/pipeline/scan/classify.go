package scan

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
)

// A rank orders the outputs that claim one variant. The lowest wins.
type rank int

const (
	supplied      rank = iota
	fromSpecific       // generated from a file that is itself a variant of that kind
	fromUnlabeled      // generated from any other file
)

// A kind tells the images that may be scaled from those that may not. Other files decide which
// an image is, so it has outputs for both.
type kind int

const (
	anyKind kind = iota
	picture
	sheet // another file gives positions in it by pixel
)

// An output is one variant that a file gives, as it is or through a generator.
type output struct {
	file     *file
	concept  string
	template string
	when     map[string]string
	whenKey  string // equal for conditions that a client treats alike
	rank     rank
	selected []*config.Pattern // the selectors that match it
	job      *job              // nil for the file's own bytes
	only     kind              // the kind of image for which it counts
	chosen   bool              // the last plan took it for its variant
}

// classify works out a file's outputs from its name.
func (p *Planner) classify(f *file) {
	names := []string{f.name}
	if f.broken { // it may be a folder
		names = append(names, f.name+"/")
	}
	f.matched = p.excludeSet.Matching(names...)
	if f.excluded = len(f.matched) > 0; f.excluded {
		return
	}
	if err := config.CheckName(f.name); err != nil {
		f.fail(0, "%v: rename it, or exclude it", err)
		return
	}
	// Publishing a manifest in place of obeying it would publish what it excludes.
	if strings.TrimSuffix(strings.ToLower(f.name), ".txt") == config.FileName {
		f.fail(0, "a manifest's name must be exactly %s: rename it", config.FileName)
		return
	}
	if !p.configured && path.Base(f.name) == config.FileName {
		f.fail(0, "only a manifest at the top of the source folder is read: did you mean to build %s? If not, put one there", path.Dir(f.name))
		return
	}
	own := &output{file: f, concept: f.name, template: f.name}
	for _, pattern := range p.assetSet.Matching(f.name) {
		a := p.manifest.Assets[p.assetOf[pattern]]
		if match, ok := f.match(a.Files); ok {
			own.concept, own.template, own.when = match.Name(a.Concept), match.Template, merge(match.When, a.When)
			break
		}
	}
	keep := true
	for i := range p.manifest.Generators {
		g := &p.manifest.Generators[i]
		if match, ok := f.match(g.Files); ok {
			keep = p.derive(own, g, match) && keep
		}
	}
	if keep {
		f.outputs = append(f.outputs, own)
	}
	f.outputs = slices.DeleteFunc(f.outputs, func(o *output) bool { return !p.complete(o) })
	f.workFile = IsLayeredArt(f.name) && !p.namesFormatOf(f)
}

// match returns the match of the first pattern that has one.
func (f *file) match(patterns []*config.Pattern) (first config.Match, found bool) {
	for _, pattern := range patterns {
		if match, ok := pattern.Match(f.name); ok {
			f.matched = append(f.matched, pattern)
			if !found {
				first, found = match, true
			}
		}
	}
	return first, found
}

// derive adds what a generator makes of a file, and reports whether the file's own
// output stays.
func (p *Planner) derive(own *output, g *config.Generator, match config.Match) bool {
	source := *own
	if source.when == nil && match.When != nil {
		source.concept, source.template = match.Name(""), match.Template
	}
	source.when = merge(source.when, match.When)
	if g.Concept != "" {
		source.concept = match.Name(g.Concept)
	}
	add := func(when map[string]string, r rank, j *job) {
		o := source
		o.when, o.rank, o.job = merge(source.when, when), r, j
		own.file.outputs = append(own.file.outputs, &o)
	}
	if g.Scale == nil {
		for _, when := range g.Each {
			if r, ok := rankFor(source.when, when); ok {
				add(when, r, &job{generator: g})
			}
		}
		return g.KeepSource
	}

	if !g.Sheets && !slices.ContainsFunc(g.Files, func(p *config.Pattern) bool { return p.Names(own.file.name) }) {
		source.only = sheet
		add(nil, supplied, nil)
		source.only = picture
	}
	// The source stands for the highest tier that is not generated.
	top := ""
	for _, tier := range p.manifest.Tiers() {
		if _, scaled := g.Scale[tier]; !scaled {
			top = tier
		}
	}
	r := fromUnlabeled
	if tier, labeled := source.when[release.Quality]; labeled {
		add(nil, supplied, nil)
		if tier != top {
			return false
		}
		r = fromSpecific
	} else if top != "" {
		add(map[string]string{release.Quality: top}, r, nil)
	}
	for tier, factor := range g.Scale {
		add(map[string]string{release.Quality: tier}, r, &job{generator: g, factor: factor})
	}
	return false
}

// rankFor ranks a command's run on a source, unless the source is for another
// value of one of the run's variables.
func rankFor(source, run map[string]string) (rank, bool) {
	r := fromUnlabeled
	for variable, value := range run {
		if own, ok := source[variable]; ok {
			if own != value {
				return r, false
			}
			r = fromSpecific
		}
	}
	return r, true
}

// complete checks an output and fills in what follows from it.
func (p *Planner) complete(o *output) bool {
	f := o.file
	if o.concept != f.name {
		if err := config.CheckName(o.concept); err != nil {
			f.fail(0, "its concept would be %q, but %v: set concept in %s", o.concept, err, config.FileName)
			return false
		}
	}
	var conditions []string
	for variable, value := range o.when {
		same, err := config.SameValue(variable, value)
		if err != nil {
			f.fail(0, "%v; rename it, or exclude it", err)
			return false
		}
		conditions = append(conditions, strings.ToLower(variable+"="+same))
	}
	slices.Sort(conditions)
	o.whenKey = strings.Join(conditions, ", ")
	o.selected = p.selectorSet.Matching(slices.Compact([]string{o.concept, f.name})...)
	return true
}

// merge returns the conditions of a and b together, or nil if there are none.
func merge(a, b map[string]string) map[string]string {
	if len(b) == 0 {
		return a
	}
	both := map[string]string{}
	maps.Copy(both, a)
	maps.Copy(both, b)
	return both
}

// matchesAny reports whether one of the patterns matches an output's file or its concept.
func (o *output) matchesAny(patterns []*config.Pattern) bool {
	return slices.ContainsFunc(patterns, func(p *config.Pattern) bool { return p.Matches(o.file.name) || p.Matches(o.concept) })
}

// gameReads reports whether the manifest leaves it to the game to make sense of a file.
func (p *Planner) gameReads(f *file) bool {
	return slices.ContainsFunc(f.outputs, func(o *output) bool { return o.matchesAny(p.manifest.OwnDecoder) })
}
