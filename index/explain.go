package index

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/locale"
	"github.com/satchel/satchel/internal/format/release"
)

// An Explanation says which variant of a concept a profile gets, and why.
type Explanation struct {
	Concept string `json:"concept"`

	// Template is the source path of a concept in a built release, if that differs.
	Template string `json:"template,omitempty"`

	// Profile lists the variables that bear on the choice, rules included.
	Profile string `json:"profile"`

	// Needs names the concepts that this one depends on directly.
	Needs []string `json:"needs,omitempty"`

	// Override names the mod, or the console's "push", whose file a loader serves in place of the chosen variant.
	Override string `json:"override,omitempty"`

	// Choices has every variant: first the candidates, in their order, then the rest.
	Choices []Choice `json:"choices"`
}

// A Choice is one variant in an [Explanation].
type Choice struct {
	When map[string]string `json:"when"`
	Path string            `json:"path"` // without its query, which may hold a signature
	Size int64             `json:"size"` // -1 if unknown

	Suitable bool   `json:"suitable"`
	Chosen   bool   `json:"chosen"`
	Reason   string `json:"reason"`

	// Held is "cache" or "baked" if a loader has the variant at hand.
	Held string `json:"held,omitempty"`
}

// Explain says how a concept resolves. A concept with no suitable variant has an
// explanation too, in which nothing is chosen.
func (r *Resolver) Explain(concept string) (Explanation, error) {
	c, err := r.x.find(concept)
	if err != nil {
		return Explanation{}, err
	}
	e := Explanation{Concept: c.Name(), Template: c.Template(), Profile: r.describeProfile(), Needs: names(c.Needs())}
	var rest []Choice
	for _, listed := range r.ranked(c) {
		rank, why := r.rankConditions(listed.selector())
		if err := listed.check(); listed.v.Flags() != 0 && err != nil {
			rest = append(rest, Choice{When: listed.When(), Path: withoutQuery(listed.typedPath()), Size: -1, Reason: err.Error()})
			continue
		}
		for _, v := range listed.appendExpansions(nil) {
			choice := Choice{When: v.When(), Path: withoutQuery(v.Path()), Size: v.Size(), Reason: why}
			if rank == unsuitable {
				rest = append(rest, choice)
				continue
			}
			choice.Suitable, choice.Reason = true, r.whySuitable(choice.When)
			e.Choices = append(e.Choices, choice)
		}
	}
	if _, err := r.Resolve(concept); err == nil && len(e.Choices) > 0 {
		e.Choices[0].Chosen = true
	}
	e.Choices = append(e.Choices, rest...)
	return e, r.x.t.Err()
}

func withoutQuery(path string) string {
	path, _, _ = strings.Cut(path, "?")
	return path
}

// whySuitable names the fallbacks that lead from the profile to a variant.
func (r *Resolver) whySuitable(when map[string]string) string {
	var steps []string
	if language, ok := when[release.Language]; ok {
		switch {
		case locale.Key(language) == locale.Key(r.profile.Language):
		case !r.profile.reads(language):
			steps = append(steps, language+" is the default language")
		default:
			steps = append(steps, fmt.Sprintf("%s falls back to %s", r.profile.Language, language))
		}
	}
	if quality, ok := when[release.Quality]; ok && r.qualityRank(when) != 0 {
		steps = append(steps, fmt.Sprintf("quality steps from %s to %s", r.qualities[0], quality))
	}
	switch {
	case len(steps) > 0:
		return strings.Join(steps, ", and ")
	case len(when) == 0:
		return "it suits every profile"
	}
	return "it matches the profile"
}

// reads reports whether a language serves one of the player's own.
func (p Profile) reads(language string) bool {
	return slices.ContainsFunc(append([]string{p.Language}, p.FallbackLanguages...), func(own string) bool {
		return len(locale.Match(own, []string{locale.Key(language)})) > 0
	})
}

// String returns the explanation as a few lines of text.
func (e Explanation) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s for %s\n", e.Concept, cmp.Or(e.Profile, "an empty profile"))
	if e.Override != "" {
		fmt.Fprintf(&b, "  overridden by %s\n", e.Override)
	}
	if e.Template != "" {
		fmt.Fprintf(&b, "  built from %s\n", e.Template)
	}
	if len(e.Needs) > 0 {
		fmt.Fprintf(&b, "  needs %s\n", strings.Join(e.Needs, ", "))
	}
	for _, c := range e.Choices {
		verdict := "unsuited"
		if c.Chosen {
			verdict = "chosen"
		} else if c.Suitable {
			verdict = "fallback"
		}
		fmt.Fprintf(&b, "  %-8s  %s: %s\n", verdict, cmp.Or(describe(c.When), "no conditions"), c.Reason)
		if c.Suitable {
			held := map[string]string{"cache": " (cached)", "baked": " (baked)"}[c.Held]
			fmt.Fprintf(&b, "            %s%s\n", c.Path, held)
		}
	}
	return b.String()
}
