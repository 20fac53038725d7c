package console

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
	"github.com/satchel/satchel/internal/format/urlpath"
)

// A loader accepts any arm or tier, and silently falls back if the index lacks it. After a
// typo, a tester would then be looking at the wrong content, so the console refuses those.

// rulesOf returns the splits and tiers of an index, which package index does not export.
func rulesOf(x *index.Index) (*table.Rules, error) {
	compiled, err := x.Compiled()
	if err != nil {
		return nil, err
	}
	t, err := table.Open(bytes.NewReader(compiled), int64(len(compiled)))
	if err != nil {
		return nil, err
	}
	return &t.Rules, nil
}

// checkArm refuses a split or an arm that the index lacks. An empty arm ends the override.
func (s *Server) checkArm(variable, arm string) error {
	x, _ := s.probe.Resolver()
	if x == nil {
		return errNoIndex
	}
	rules, err := rulesOf(x)
	if err != nil {
		return err
	}
	var variables, arms []string
	for _, split := range rules.Splits {
		variables = append(variables, split.Variable)
		if urlpath.VariableName(split.Variable) == urlpath.VariableName(variable) {
			for _, a := range split.Arms {
				arms = append(arms, a.Value)
			}
		}
	}
	switch {
	case variables == nil:
		return fmt.Errorf("the game's index has no splits: profile %s=VALUE sets any variable", variable)
	case arms == nil:
		return fmt.Errorf("the game's index has no split with the variable %q: it has %s", variable, strings.Join(variables, ", "))
	case arm != "" && !slices.Contains(arms, arm):
		return fmt.Errorf("the split %q has no arm %q: it has %s", variable, arm, strings.Join(arms, ", "))
	}
	return nil
}

// checkQuality refuses a tier that a built index lacks. Other indexes do not list their tiers.
func (s *Server) checkQuality(quality string) error {
	x, _ := s.probe.Resolver()
	if x == nil || x.Kind() != index.Built || quality == "" {
		return nil
	}
	rules, err := rulesOf(x)
	if err != nil {
		return err
	}
	// The standard names are always allowed, since the loader detects one of them by itself.
	tiers := slices.Concat(release.DefaultQualities(), rules.Qualities, s.loader.Profile().Qualities)
	for _, when := range rules.Selectors {
		if tier := when[release.Quality]; tier != "" {
			tiers = append(tiers, tier)
		}
	}
	if !slices.ContainsFunc(tiers, func(tier string) bool { return strings.EqualFold(tier, quality) }) {
		slices.Sort(tiers)
		return fmt.Errorf("the game has no quality %q: it has %s", quality, strings.Join(slices.Compact(tiers), ", "))
	}
	return nil
}
