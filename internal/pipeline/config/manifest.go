// Package config reads satchel.toml, which says how files become concepts.
// docs/reference/manifest.md describes its keys.
package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/format/locale"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// FileName is the manifest's name, at the top of the source folder.
const FileName = "satchel.toml"

// MaxSize bounds a manifest, in bytes.
const MaxSize = 1 << 20

// A Manifest is a parsed satchel.toml. The zero value is that of a folder
// without one.
type Manifest struct {
	DefaultLanguage  string
	MinClientVersion string

	// Languages, Qualities and Platforms are those declared, if any.
	Languages, Qualities, Platforms []string

	// Generated is the folder, inside the source, of committed generated files.
	Generated string

	// OwnDecoder matches the files that the game reads in its own way: without ebitenasset,
	// and without opening their references as they are written.
	OwnDecoder []*Pattern

	// AllowSecrets matches the files that are published although they hold a secret.
	AllowSecrets []*Pattern

	Exclude, Core []*Pattern
	Assets        []Asset
	Bundles       []Bundle
	Needs         []Need
	Generators    []Generator
	Windows       []release.Window
	Splits        []release.Split
}

// An Asset turns the files that match into variants of concepts.
type Asset struct {
	Files   []*Pattern
	Concept string // for [Match.Name]
	When    map[string]string
}

// A Bundle holds the concepts that match.
type Bundle struct {
	release.Bundle
	Include []*Pattern

	// A Locked bundle is published encrypted. If it is Open too, so is its key.
	Locked, Open bool

	// Budget bounds its download, in bytes, unless it is zero.
	Budget     int64
	BudgetLine int
}

// A Need makes the concepts that match From depend on those that match To.
type Need struct {
	From *Pattern
	To   []*Pattern
}

// Tiers returns the quality tiers, lowest first.
func (m *Manifest) Tiers() []string {
	if len(m.Qualities) > 0 {
		return m.Qualities
	}
	return release.DefaultQualities()
}

// Parse reads a manifest. Along with every problem it returns what it could
// understand, or nil if the text is not TOML.
func Parse(data []byte) (*Manifest, problem.List) {
	r := &reader{m: new(Manifest)}
	root := r.parseTree(data)
	if root == nil {
		return nil, r.problems
	}
	t := r.table(root)
	if n := t.take("format"); n != nil && n.text != "1" {
		r.fail(n, "this version of Satchel reads only format 1: update Satchel")
		return nil, r.problems
	}
	// Variables come first, because patterns refer to their values.
	r.readProfiles(t)
	t.each("window", r.readWindow)
	t.each("split", r.readSplit)

	if n := t.take("min-client-version"); n != nil {
		r.m.MinClientVersion = r.text(n)
		if err := release.CheckVersion(r.m.MinClientVersion); err != nil {
			r.fail(n, "%v", err)
		}
	}
	if n := t.take("generated"); n != nil {
		r.m.Generated = strings.TrimSuffix(cleanPath(r.text(n)), "/")
		if CheckName(r.m.Generated) != nil {
			r.fail(n, "generated must name a folder inside the source folder")
			r.m.Generated = ""
		}
	}
	r.m.Exclude = r.patterns(t.take("exclude"))
	r.m.OwnDecoder = r.patterns(t.take("own-decoder"))
	r.m.AllowSecrets = r.patterns(t.take("allow-secrets"))
	r.m.Core = r.patterns(t.take("core"))
	t.each("asset", r.readAsset)
	t.each("bundle", r.readBundle)
	t.each("generate", r.readGenerator)
	for _, n := range r.members(t.take("needs")) {
		if from, to := r.pattern(n, n.key), r.patterns(n); from != nil {
			r.m.Needs = append(r.m.Needs, Need{from, to})
		}
	}
	t.finish()
	return r.m, r.problems.Sorted()
}

func (r *reader) readProfiles(t *table) {
	r.m.Qualities = r.values(release.Quality, t.take("qualities"))
	r.tiersKnown = true
	r.m.Languages = r.values(release.Language, t.take("languages"))
	r.m.Platforms = r.values(release.Platform, t.take("platforms"))
	if n := t.take("default-language"); n != nil {
		r.m.DefaultLanguage, _ = locale.Canonical(r.value(release.Language, n)) // value reports a bad one
	}
}

func (r *reader) readAsset(t *table) {
	a := Asset{Files: r.patterns(t.need("files"))}
	a.Concept = r.concept(t.take("concept"), a.Files)
	for _, n := range r.members(t.take("when")) {
		if a.When == nil {
			a.When = map[string]string{}
		}
		variable := r.variable(n, n.key)
		r.warnIfMistyped(n, variable)
		a.When[variable] = r.value(variable, n)
		for _, p := range a.Files {
			if slices.Contains(p.Variables(), variable) {
				r.fail(n, "%s is set both here and by %q: remove one", variable, p)
			}
		}
	}
	r.m.Assets = append(r.m.Assets, a)
}

// concept reads a name whose wildcards the patterns must be able to fill.
func (r *reader) concept(n *node, files []*Pattern) string {
	if n == nil {
		return ""
	}
	name := cleanPath(r.text(n))
	err := CheckName(name)
	for _, p := range files {
		err = cmp.Or(err, p.canName(name))
	}
	if err != nil {
		r.fail(n, "concept %q: %v", name, err)
		return ""
	}
	return name
}

func (r *reader) readBundle(t *table) {
	b := Bundle{Include: r.patterns(t.take("include"))}
	b.Auto = r.boolean(t.take("auto"))
	if n := t.take("budget"); n != nil {
		var err error
		text := strings.ReplaceAll(r.text(n), "_", "")
		if b.Budget, err = units.ParseBytes(text); err != nil || b.Budget == 0 {
			r.fail(n, `budget must be a size such as "50MB", not %q`, text)
		}
		b.BudgetLine = n.line
	}
	b.Locked = r.boolean(t.take("locked"))
	open := t.take("open")
	if b.Open = r.boolean(open); open != nil && !b.Locked {
		r.fail(open, "open is for a bundle that has locked = true: add that, or remove this")
	}
	n := t.need("name")
	if n == nil {
		return
	}
	b.Name = cleanPath(r.text(n))
	if err := CheckName(b.Name); err != nil {
		r.fail(n, "bundle %q: %v", b.Name, err)
		return
	}
	if slices.ContainsFunc(r.m.Bundles, func(o Bundle) bool { return strings.EqualFold(o.Name, b.Name) }) {
		r.fail(n, "there is already a bundle named %q: rename one", b.Name)
		return
	}
	if !t.has("include") {
		b.Include = []*Pattern{{Line: n.line, text: b.Name}}
	}
	r.m.Bundles = append(r.m.Bundles, b)
}

// SameValue returns a form of a variable's value that is equal for all the
// spellings that a client treats alike.
func SameValue(variable, value string) (string, error) {
	if variable == release.Language {
		return locale.Canonical(value)
	}
	return value, nil
}
