package bake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/locale"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
)

func (o Options) profiles() (all []index.Profile) {
	orOwn := func(values []string, own string) []string {
		if len(values) == 0 {
			return []string{own}
		}
		return values
	}
	p := o.Profile
	for _, p.Language = range orOwn(o.Languages, o.Profile.Language) {
		for _, p.Quality = range orOwn(o.Qualities, o.Profile.Quality) {
			for _, p.Platform = range orOwn(o.Platforms, o.Profile.Platform) {
				all = append(all, p)
			}
		}
	}
	return all
}

// checkProfile refuses values that a client would fall back from in silence. A game
// baked for those lacks its core assets, which shows only offline.
func checkProfile(p index.Profile, x *release.Index) error {
	tiers := (&config.Manifest{Qualities: x.Qualities}).Tiers()
	if p.Quality != "" && !slices.ContainsFunc(tiers, func(tier string) bool { return strings.EqualFold(tier, p.Variable(release.Quality)) }) {
		return fmt.Errorf("%q is not a quality of this release: want one of %s", p.Quality, strings.Join(tiers, ", "))
	}
	if p.Language == "" {
		return nil
	}
	_, err := locale.Canonical(p.Language)
	return err
}

// unmatchedValues describes the languages and platforms for which only fallbacks are baked. They
// are not refused, since a game may well ship where it has no variant of its own.
func (o Options) unmatchedValues(core []*release.Concept) (warnings []string) {
	check := func(variable string, given []string, key func(string) string, matches func(value string, offered []string) bool) {
		var offered []string
		for _, c := range core {
			for _, v := range c.Variants {
				if value := v.When[variable]; value != "" {
					offered = append(offered, key(value))
				}
			}
		}
		slices.Sort(offered)
		offered = slices.Compact(offered)
		for _, value := range given {
			if len(offered) > 0 && !matches(key(value), offered) {
				warnings = append(warnings, fmt.Sprintf("No core concept has a variant for the %s %q, only for %s.", variable, value, strings.Join(offered, ", ")))
			}
		}
	}
	check(release.Language, o.Languages, locale.Key, func(value string, offered []string) bool { return len(locale.Match(value, offered)) > 0 })
	check(release.Platform, o.Platforms, strings.ToLower, func(value string, offered []string) bool { return slices.Contains(offered, value) })
	return warnings
}
