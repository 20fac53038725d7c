package index

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/base/lean"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
	"github.com/satchel/satchel/internal/format/urlpath"
)

// A Resolver is an index as one profile sees it at one time.
type Resolver struct {
	x       *Index
	profile Profile
	rules   map[string]string
	fallback

	// ranks has an entry for each distinct condition in the index. There are few, so
	// ranking them once leaves a lookup nothing to compare but numbers.
	ranks []rank

	// unfilled reports that some path has a variable with no usable value. If none has, a
	// lookup need not read the path.
	unfilled bool
}

// For returns the resolver for a profile. It fails if the profile is malformed.
func (x *Index) For(p Profile) (*Resolver, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	if p.Time.IsZero() {
		p.Time = time.Now()
	}
	p.Variables, p.Qualities, p.FallbackLanguages = maps.Clone(p.Variables), slices.Clone(p.Qualities), slices.Clone(p.FallbackLanguages)
	r := &Resolver{x: x, profile: p, rules: x.ruleVariables(p), fallback: newFallback(p, &x.t.Rules)}
	r.ranks = make([]rank, len(x.t.Rules.Selectors))
	for i, when := range x.t.Rules.Selectors {
		r.ranks[i], _ = r.rankConditions(when)
	}
	r.unfilled = slices.ContainsFunc(x.t.Rules.Variables, func(name string) bool {
		return urlpath.CheckValue(name, Variant{r: r}.lookup(name)) != nil
	})
	return r, nil
}

// Validate reports a client version that cannot be ordered, or a variable that is
// given twice.
func (p Profile) Validate() error {
	if p.ClientVersion != "" {
		if err := release.CheckVersion(p.ClientVersion); err != nil {
			return fmt.Errorf("client version: %w", err)
		}
	}
	seen := map[string]bool{}
	for key := range p.Variables {
		name := urlpath.VariableName(key)
		if release.IsStandard(name) {
			return fmt.Errorf("variable %q has a field of its own in the profile", key)
		}
		if seen[name] {
			return fmt.Errorf("variable %q is given twice, in different letter case", name)
		}
		seen[name] = true
	}
	return nil
}

// Variable returns a variable's value, from the profile or else from a date window
// or an A/B split, or "" if it has none.
func (r *Resolver) Variable(name string) string {
	return cmp.Or(r.profile.Variable(name), r.rules[urlpath.VariableName(name)])
}

func (r *Resolver) rankOf(v table.Variant) rank {
	if n := v.Selector(); uint64(n) < uint64(len(r.ranks)) {
		return r.ranks[n]
	}
	return unsuitable
}

// Resolve returns the best variant of a concept. When it succeeds it does not
// allocate. Its error is an [*UnknownError] or matches [ErrNoVariant].
//
// Where a path holds a variable, only the host knows whether the best variant
// exists: see [Resolver.Candidates].
func (r *Resolver) Resolve(concept string) (Variant, error) {
	c, err := r.x.find(concept)
	if err != nil {
		return Variant{}, err
	}
	best, bestRank := Variant{r: r, concept: c}, unsuitable
	variants := c.Variants()
	for i := range variants.Len() {
		v := variants.At(i)
		if rank := r.rankOf(v); rank < bestRank {
			best.v, bestRank = v, rank
		}
	}
	if bestRank == unsuitable {
		return Variant{}, r.x.failed(r.noVariant(c))
	}
	if err := r.x.t.Err(); err != nil {
		return Variant{}, err
	}
	best.link = r.x.t.Link(best.v)
	if r.unfilled && best.v.Flags() != 0 {
		if err := best.check(); err != nil {
			return Variant{}, fmt.Errorf("%w: %w", ErrNoVariant, err)
		}
	}
	return best, nil
}

// Candidates returns every variant of a concept that suits the profile, best
// first. A path with variables gives one for each language and quality to try.
// The first is the one that Resolve returns, and the errors are the same.
func (r *Resolver) Candidates(concept string) ([]Variant, error) {
	best, err := r.Resolve(concept)
	if err != nil {
		return nil, err
	}
	var candidates []Variant
	for _, v := range r.ranked(best.concept) {
		if r.rankOf(v.v) != unsuitable {
			candidates = v.appendExpansions(candidates)
		}
	}
	return candidates, r.x.t.Err()
}

// Variants returns every variant of a concept, for whatever profile: the
// candidates first. It leaves out a path whose variables the profile cannot fill.
func (r *Resolver) Variants(concept string) ([]Variant, error) {
	c, err := r.x.find(concept)
	if err != nil {
		return nil, err
	}
	var all []Variant
	for _, v := range r.ranked(c) {
		all = v.appendExpansions(all)
	}
	return all, r.x.t.Err()
}

// ranked returns a concept's variants, best first and unsuitable ones last.
func (r *Resolver) ranked(c table.Concept) []Variant {
	variants := c.Variants()
	ranked := make([]Variant, variants.Len())
	for i := range ranked {
		v := variants.At(i)
		ranked[i] = Variant{r: r, concept: c, v: v, link: r.x.t.Link(v)}
	}
	lean.SortStableFunc(ranked, func(a, b Variant) int { return cmp.Compare(r.rankOf(a.v), r.rankOf(b.v)) })
	return ranked
}

func (r *Resolver) noVariant(c table.Concept) error {
	var have []string
	for _, v := range r.ranked(c) {
		if len(have) == 16 {
			have = append(have, "and more")
			break
		}
		have = append(have, describe(v.selector()))
	}
	return fmt.Errorf("%w (%s): there are variants for %s", ErrNoVariant, r.describeProfile(), strings.Join(have, "; "))
}

// describeProfile lists the variables that bear on the choice of a variant.
func (r *Resolver) describeProfile() string {
	values := map[string]string{}
	names := slices.Concat([]string{release.Language, release.Quality, release.Platform},
		slices.Collect(maps.Keys(r.rules)), slices.Collect(maps.Keys(r.profile.Variables)))
	for _, name := range names {
		if value := r.Variable(name); value != "" {
			values[urlpath.VariableName(name)] = value
		}
	}
	return describe(values)
}
