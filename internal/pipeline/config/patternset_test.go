package config

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestASetFindsWhatTryingEachPatternFinds(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	compose := func(words string) (text string) {
		for range 1 + dice.IntN(4) {
			text += strings.Fields(words)[dice.IntN(len(strings.Fields(words)))]
		}
		return text
	}
	var patterns []*Pattern
	for len(patterns) < 300 {
		if p, err := new(Manifest).Compile(compose("a b ab / / * ** **/ ? [ab] [[] {a,b} {language} <x> .png é")); err == nil {
			patterns = append(patterns, p)
		}
	}
	set, matches := NewPatternSet(patterns), 0
	for range 1000 {
		a, b := compose("a b ab de / a/ [ .png é"), compose("a b/")
		want := slices.DeleteFunc(slices.Clone(patterns), func(p *Pattern) bool { return !p.Matches(a) && !p.Matches(b) })
		if got := set.Matching(a, b); !slices.Equal(got, want) {
			t.Fatalf("%q and %q match %q, want %q", a, b, got, want)
		}
		matches += len(want)
	}
	if matches < 1000 {
		t.Errorf("only %d matches were tried", matches)
	}
}
