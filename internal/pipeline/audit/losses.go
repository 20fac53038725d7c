package audit

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

// A Loss is what games can load from one index and not from the next.
type Loss struct {
	// Concepts has the name of each and, if only some players lose it, one of those.
	Concepts []string
	Bundles  []string
}

// detectedPlatforms are the platforms that a game can have without an index naming them.
var detectedPlatforms = []string{"linux", "windows", "darwin", "android", "ios", "web"}

// otherLanguage stands for every language that no variant is in. BCP 47 reserves it for private use.
const otherLanguage = "qaa"

// A shift is the value that one player has for a variable under each of two indexes.
type shift struct{ old, next string }

// Losses compares two indexes by what each player can resolve, from now on. A player who gets
// another variant, such as the default language's, has lost nothing.
func Losses(old, next *inspect.Index, now time.Time) (loss Loss) {
	ruled := ruleShifts(old.Index, next.Index, now)
	for i := range old.Concepts {
		was := &old.Concepts[i]
		if is := next.Concept(was.Name); is == nil {
			loss.Concepts = append(loss.Concepts, was.Name)
		} else if who := findLoser(old, next, was, is, ruled); who != "" {
			loss.Concepts = append(loss.Concepts, was.Name+" ("+who+")")
		}
	}
	remains := map[string]bool{}
	for _, b := range next.Bundles {
		remains[b.Name] = true
	}
	for _, b := range old.Bundles {
		if !remains[b.Name] {
			loss.Bundles = append(loss.Bundles, b.Name)
		}
	}
	return loss
}

// findLoser describes a player who gets a variant of was and none of is, or returns "".
func findLoser(old, next *inspect.Index, was, is *release.Concept, ruled map[string][]shift) string {
	if slices.ContainsFunc(is.Variants, suitsEveryone) {
		return ""
	}
	values := map[string][]shift{}
	for _, v := range slices.Concat(was.Variants, is.Variants) {
		for variable, value := range v.When {
			if values[variable] == nil {
				values[variable] = unnamedValues(variable)
			}
			values[variable] = appendNew(values[variable], shift{value, value})
			if shifts, ok := ruled[variable]; ok {
				values[variable] = shifts
			}
		}
	}
	delete(values, release.Quality) // any tier stands in for any other
	players := product(values)
	if players == nil {
		return "too many profiles to check"
	}
	for _, player := range players {
		before, after := map[string]string{}, map[string]string{}
		for variable, s := range player {
			before[variable], after[variable] = s.old, s.next
		}
		if _, err := next.Resolve(profileOf(after), is); err == nil {
			continue
		}
		if _, err := old.Resolve(profileOf(before), was); err == nil {
			if after[release.Language] == otherLanguage {
				after[release.Language] = "(any without a variant)"
			}
			return "for " + inspect.Describe(after)
		}
	}
	return ""
}

func suitsEveryone(v release.Variant) bool {
	_, tiered := v.When[release.Quality]
	return len(v.When) == 0 || len(v.When) == 1 && tiered
}

// unnamedValues returns the values that players have whether or not a variant names them.
func unnamedValues(variable string) (shifts []shift) {
	values := []string{inspect.Unset}
	switch variable {
	case release.Language:
		values = []string{otherLanguage}
	case release.Platform:
		values = detectedPlatforms
	}
	for _, value := range values {
		shifts = append(shifts, shift{value, value})
	}
	return shifts
}

// ruleShifts returns every shift that a player can meet in a variable that a date window or
// a split of either index sets.
func ruleShifts(old, next *release.Index, now time.Time) map[string][]shift {
	shifts, instants := map[string][]shift{}, []time.Time{now}
	for _, w := range slices.Concat(old.Windows, next.Windows) {
		shifts[w.Variable] = nil
		for _, year := range []release.Window{w.At(now), w.At(w.At(now).Until)} {
			instants = append(instants, year.From, year.Until)
		}
	}
	for _, s := range slices.Concat(old.Splits, next.Splits) {
		shifts[s.Variable] = nil
	}
	instants = slices.DeleteFunc(instants, func(t time.Time) bool { return t.Before(now) })
	for _, variable := range slices.Collect(maps.Keys(shifts)) {
		sameArms := reflect.DeepEqual(splitOf(old, variable), splitOf(next, variable))
		for _, t := range instants {
			before, after := valuesAt(old, variable, t), valuesAt(next, variable, t)
			for _, a := range before {
				for _, b := range after {
					if a == b || !sameArms || !slices.Equal(before, after) {
						shifts[variable] = appendNew(shifts[variable], shift{a, b})
					}
				}
			}
		}
	}
	return shifts
}

func splitOf(x *release.Index, variable string) release.Split {
	if i := slices.IndexFunc(x.Splits, func(s release.Split) bool { return s.Variable == variable }); i >= 0 {
		return x.Splits[i]
	}
	return release.Split{}
}

// valuesAt returns the values that an index gives a variable at one instant, for any player.
func valuesAt(x *release.Index, variable string, t time.Time) (values []string) {
	for _, w := range x.Windows {
		if w.Variable == variable && w.OpenAt(t) {
			return []string{w.Value}
		}
	}
	for i, arm := range splitOf(x, variable).Arms {
		if i == 0 || arm.Weight > 0 { // a player without an ID gets the first
			values = append(values, arm.Value)
		}
	}
	if values == nil {
		return []string{inspect.Unset}
	}
	return values
}

func appendNew[T comparable](list []T, value T) []T {
	if slices.Contains(list, value) {
		return list
	}
	return append(slices.Clip(list), value)
}
