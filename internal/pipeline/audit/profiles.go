package audit

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// maxCombinations bounds the profiles that are tried for one concept.
const maxCombinations = 100_000

// valuesByVariable returns the values to try for each variable that is not the
// game's own.
func (o Options) valuesByVariable(s *inspect.Index) map[string][]string {
	named := map[string][]string{release.Language: {cmp.Or(s.DefaultLanguage, "en")}}
	for _, c := range s.Concepts {
		for _, v := range c.Variants {
			for variable, value := range v.When {
				if release.IsStandard(variable) {
					named[variable] = appendNew(named[variable], value)
				}
			}
		}
	}
	named[release.Quality] = new(config.Manifest).Tiers()
	for variable, declared := range map[string][]string{release.Language: o.Languages, release.Platform: o.Platforms, release.Quality: s.Qualities} {
		if len(declared) > 0 {
			named[variable] = declared
		}
	}
	for _, w := range s.Windows {
		if named[w.Variable] == nil {
			named[w.Variable] = []string{inspect.Unset}
		}
		named[w.Variable] = append(named[w.Variable], w.Value)
	}
	for _, split := range s.Splits {
		for _, arm := range split.Arms {
			named[split.Variable] = append(named[split.Variable], arm.Value)
		}
	}
	return named
}

// combinations returns every assignment of the variables that a concept depends on.
// A variable of the game's own takes the values that the concept names.
func combinations(c *release.Concept, declared map[string][]string) []map[string]string {
	values := map[string][]string{}
	for _, v := range c.Variants {
		for variable, value := range v.When {
			if known, ok := declared[variable]; ok {
				values[variable] = known
			} else {
				values[variable] = appendNew(values[variable], value)
			}
		}
	}
	return product(values)
}

// product returns every way to give each variable one of its values, or nil if there are too many.
func product[T any](values map[string][]T) []map[string]T {
	all := []map[string]T{{}}
	for _, variable := range slices.Sorted(maps.Keys(values)) {
		if len(all)*len(values[variable]) > maxCombinations {
			return nil
		}
		var next []map[string]T
		for _, partial := range all {
			for _, value := range values[variable] {
				full := maps.Clone(partial)
				full[variable] = value
				next = append(next, full)
			}
		}
		all = next
	}
	return all
}

func profileOf(assignment map[string]string) index.Profile {
	own := maps.Clone(assignment)
	maps.DeleteFunc(own, func(variable, _ string) bool { return release.IsStandard(variable) })
	return index.Profile{
		Language: assignment[release.Language], Quality: assignment[release.Quality], Platform: assignment[release.Platform], Variables: own,
	}
}

// resolveAll reports each concept that some profile gets no variant of.
func (o Options) resolveAll(s *inspect.Index, suffix string, problems *problem.List) {
	declared := o.valuesByVariable(s)
	for i := range s.Concepts {
		c := &s.Concepts[i]
		all := combinations(c, declared)
		if all == nil {
			problems.Add(c.Name, 0, "its variables make more than %d profiles, too many to check%s", maxCombinations, suffix)
		}
		var gaps []string
		outOfSeason := false
		for _, assignment := range all {
			if _, err := s.Resolve(profileOf(assignment), c); err == nil {
				continue
			}
			if slices.Contains(slices.Collect(maps.Values(assignment)), inspect.Unset) {
				outOfSeason = true
			} else {
				gaps = append(gaps, inspect.Describe(assignment))
			}
		}
		const shown = 5
		if len(gaps) > shown {
			gaps = append(gaps[:shown], "and more")
		}
		if len(gaps) > 0 {
			problems.Add(c.Name, 0, "no variant suits %s%s: add one, or one with no condition", strings.Join(gaps, "; "), suffix)
		} else if outOfSeason {
			problems.Warn(c.Name, 0, "it has no variant outside its date windows%s", suffix)
		}
	}
}
