package config

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/base/typo"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/urlpath"
)

var (
	variableName      = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]*$`)
	standardVariables = []string{release.Language, release.Quality, release.Platform}
)

// spell returns the one of known that is word in any letter case, or else word.
func spell(word string, known []string) string {
	if i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, word) }); i >= 0 {
		return known[i]
	}
	return word
}

// variables returns the standard variables and those that rules set.
func (m *Manifest) variables() []string {
	names := slices.Clone(standardVariables)
	for _, w := range m.Windows {
		names = append(names, w.Variable)
	}
	for _, s := range m.Splits {
		names = append(names, s.Variable)
	}
	return names
}

// Values returns the declared values of a variable. It is empty if the manifest
// declares none.
func (m *Manifest) Values(variable string) []string {
	switch variable {
	case release.Language:
		return m.Languages
	case release.Quality:
		return m.Tiers()
	case release.Platform:
		return m.Platforms
	}
	var values []string
	for _, w := range m.Windows {
		if w.Variable == variable {
			values = append(values, w.Value)
		}
	}
	for _, s := range m.Splits {
		for _, arm := range s.Arms {
			if s.Variable == variable {
				values = append(values, arm.Value)
			}
		}
	}
	return values
}

// variable reads a variable's name, and spells it as clients do.
func (r *reader) variable(n *node, name string) string {
	name = strings.TrimSpace(name)
	if !variableName.MatchString(name) {
		r.fail(n, "%q is not a variable's name: use letters, digits, - and _", name)
	}
	return urlpath.VariableName(name)
}

// mistyped returns the known word that is one mistake away from an unknown one. Short
// words are often a letter apart on purpose, so they are never suggested.
func mistyped(word string, known []string) (meant string, ok bool) {
	long := slices.DeleteFunc(slices.Clone(known), func(k string) bool { return len(k) < 5 })
	meant = typo.Nearest(word, slices.Values(long), 1)
	return meant, meant != "" && !slices.Contains(known, word)
}

// warnIfMistyped warns of a variable that looks like a typo. It would be taken for one
// that the game sets, and no player would get its variants.
func (r *reader) warnIfMistyped(n *node, variable string) {
	if meant, ok := mistyped(variable, r.m.variables()); ok {
		r.problems.Warn(FileName, n.line, "nothing but the game itself sets the variable %s: did you mean %s?", variable, meant)
	}
}

// value reads one value of a variable.
func (r *reader) value(variable string, n *node) string {
	value := norm.NFC.String(r.text(n))
	if CheckName(value) != nil || strings.Contains(value, "/") {
		r.fail(n, "%q cannot be a value of %s: want one word", value, variable)
	} else if _, err := SameValue(variable, value); err != nil {
		r.fail(n, "%v", err)
	}
	if variable == release.Quality && r.tiersKnown {
		if value = spell(value, r.m.Tiers()); !slices.Contains(r.m.Tiers(), value) {
			r.fail(n, "%q is not a quality: want one of %s", value, strings.Join(r.m.Tiers(), ", "))
		}
	}
	return value
}

func (r *reader) values(variable string, list *node) []string {
	var values []string
	seen := map[string]bool{}
	for _, n := range items(list) {
		value := r.value(variable, n)
		if seen[strings.ToLower(value)] {
			r.fail(n, "%q is listed twice", value)
			continue
		}
		seen[strings.ToLower(value)] = true
		values = append(values, value)
	}
	return values
}
