// Package inspect opens the indexes of releases for tools. It resolves concepts with the
// client's own code, and works out what changed and what an update costs a player.
package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// Unset overrides a rule with a value that no variant has.
const Unset = "(none)"

// An Index is one index of a release. It is not safe for concurrent use.
type Index struct {
	*release.Index
	Object release.Object // the index itself

	files     destination.Reader
	parsed    *index.Index
	resolvers map[string]*index.Resolver
}

// Open reads an index from a destination, and checks it as a client would.
func Open(ctx context.Context, r destination.Reader, o release.Object) (*Index, error) {
	x := &Index{Object: o, files: r, resolvers: map[string]*index.Resolver{}}
	data, err := destination.ReadObject(ctx, r, o)
	if err == nil {
		x.Index, err = release.DecodeIndex(data)
	}
	if err == nil {
		x.parsed, err = index.Parse(data)
	}
	if err != nil {
		return nil, fmt.Errorf("read the index: %w", err)
	}
	return x, nil
}

// Unlocked returns the index with the locked bundles that are open, or whose secrets are given by name.
func (x *Index) Unlocked(ctx context.Context, secrets map[string]seal.Secret) (*Index, error) {
	whole, files, err := destination.Unlock(ctx, x.files, x.Index, secrets)
	if err != nil || whole == x.Index {
		return x, err
	}
	return x.variation(whole, files)
}

// Outlined returns an index of a locked bundle's outline, which resolves as the bundle does.
func (x *Index) Outlined(o release.Outline) (*Index, error) {
	outlined := &release.Index{DefaultLanguage: x.DefaultLanguage}
	for _, mark := range slices.Sorted(maps.Keys(o)) {
		c := release.Concept{Name: mark}
		for _, when := range o[mark] {
			c.Variants = append(c.Variants, release.Variant{When: when, Object: release.Object{SHA256: release.Sum(nil)}})
		}
		outlined.Concepts = append(outlined.Concepts, c)
	}
	return x.variation(outlined, x.files)
}

func (x *Index) variation(other *release.Index, files destination.Reader) (*Index, error) {
	text, err := other.Encode()
	if err != nil {
		return nil, err
	}
	parsed, err := index.Parse(text)
	return &Index{other, x.Object, files, parsed, map[string]*index.Resolver{}}, err
}

// Inventory returns what a locked bundle shows without its key.
func (x *Index) Inventory(ctx context.Context, l release.Lock) (release.Inventory, error) {
	return destination.ReadInventory(ctx, x.files, l)
}

// Concept returns the concept of a name, or nil.
func (x *Index) Concept(name string) *release.Concept {
	i, ok := slices.BinarySearchFunc(x.Concepts, name, func(c release.Concept, name string) int { return strings.Compare(c.Name, name) })
	if !ok {
		return nil
	}
	return &x.Concepts[i]
}

// Resolve returns the object that a profile gets for a concept.
func (x *Index) Resolve(p index.Profile, c *release.Concept) (release.Object, error) {
	if len(c.Variants) == 1 && len(c.Variants[0].When) == 0 {
		return c.Variants[0].Object, nil
	}
	key := fmt.Sprintf("%q %q %q %q %q %v", p.Language, p.Quality, p.Platform, p.User, p.Variables, p.Time)
	r := x.resolvers[key]
	if r == nil {
		var err error
		if r, err = x.parsed.For(p); err != nil {
			return release.Object{}, err
		}
		x.resolvers[key] = r
	}
	v, err := r.Resolve(c.Name)
	if err != nil {
		return release.Object{}, err
	}
	digest, _ := v.Digest()
	i := slices.IndexFunc(c.Variants, func(v release.Variant) bool { return v.SHA256 == digest })
	if i < 0 {
		return release.Object{}, fmt.Errorf("the index lists %q twice", c.Name)
	}
	return c.Variants[i].Object, nil
}

// Describe returns conditions as text, such as "language=de, quality=low". Equal
// maps give equal text.
func Describe(when map[string]string) string {
	pairs := make([]string, 0, len(when))
	for variable, value := range when {
		pairs = append(pairs, variable+"="+value)
	}
	slices.Sort(pairs)
	return strings.Join(pairs, ", ")
}

// ListNames joins the first few of some names.
func ListNames(names []string) string {
	const shown = 20
	text := strings.Join(names[:min(len(names), shown)], ", ")
	if len(names) > shown {
		text += fmt.Sprintf(", and %d more that satchel diff lists", len(names)-shown)
	}
	return text
}

// Reachable returns every object that a profile can get for a concept, at any date,
// in any arm, and for any value of a variable that the profile leaves open.
//
// It need not try all combinations: a variant that wins under some also wins when
// only its own variables are set.
func (x *Index) Reachable(p index.Profile, c *release.Concept) ([]release.Object, error) {
	var objects []release.Object
	var failure error
	for _, v := range c.Variants {
		variables := map[string]string{}
		for _, w := range x.Windows {
			variables[strings.ToLower(w.Variable)] = Unset
		}
		for _, split := range x.Splits {
			variables[strings.ToLower(split.Variable)] = Unset
		}
		for _, set := range []map[string]string{v.When, p.Variables} {
			for variable, value := range set {
				variables[strings.ToLower(variable)] = value
			}
		}
		maps.DeleteFunc(variables, func(variable, _ string) bool { return release.IsStandard(variable) })
		trial := p
		trial.Variables = variables
		o, err := x.Resolve(trial, c)
		if err != nil {
			failure = err
		} else if !slices.ContainsFunc(objects, func(other release.Object) bool { return other.SHA256 == o.SHA256 }) {
			objects = append(objects, o)
		}
	}
	if len(objects) == 0 {
		return nil, failure
	}
	return objects, nil
}

// Core returns the core concepts and all that they depend on.
func (x *Index) Core() []*release.Concept {
	var core []*release.Concept
	seen := map[*release.Concept]bool{}
	add := func(c *release.Concept) {
		if c != nil && !seen[c] {
			seen[c], core = true, append(core, c)
		}
	}
	for i := range x.Concepts {
		if x.Concepts[i].Core {
			add(&x.Concepts[i])
		}
	}
	for i := 0; i < len(core); i++ {
		for _, name := range core[i].Needs {
			add(x.Concept(name))
		}
	}
	return core
}
