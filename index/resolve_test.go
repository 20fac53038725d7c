package index_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
)

// withVariants returns a built index of one concept, "c". Each variant is written
// "language/quality/platform/season", and its size is its position.
func withVariants(t *testing.T, x release.Index, variants ...string) *index.Index {
	c := release.Concept{Name: "c"}
	for i, variant := range variants {
		when := map[string]string{}
		for j, value := range strings.Split(variant, "/") {
			when[[]string{"language", "quality", "platform", "season"}[j]] = value
		}
		c.Variants = append(c.Variants, release.Variant{When: when, Object: release.Object{SHA256: release.Digest{1}, Size: int64(i)}})
	}
	x.Concepts = []release.Concept{c}
	text, err := x.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, string(text))
}

func TestFallback(t *testing.T) {
	for _, c := range []struct{ player, variants, want string }{
		{"fr-CA", "en fr fr-CA", "fr-CA"},
		{"fr-CA", "en fr-FR fr", "fr"},
		{"fr-CA", "fr-FR / en", "en"},
		{"fr", "de /", "/"},
		{"fr", "de ja", "none"},
		{"zh-TW", "zh zh-Hans zh-Hant", "zh-Hant"},
		{"zh_HK.UTF-8", "zh-CN zh-TW", "zh-TW"},
		{"zh-TW", "zh-Hans en", "en"},
		{"zh", "zh-Hant zh-Hans", "zh-Hans"},
		{"pt_BR.UTF-8", "pt pt-br", "pt-br"},
		{"ar-EG", "ar ar_EG", "ar_EG"},
		{"be_BY.UTF-8@tarask", "be be@tarask", "be@tarask"},
		{"be", "be@tarask be", "be"},
		{"sr_RS@latin", "sr sr-Latn", "sr-Latn"},
		{"de_DE@euro", "en de", "de"},
		{"es-MX", "es es-419", "es-419"},
		{"iw", "en he", "he"},
		{"Pirate", "en pirate", "pirate"},
		{"C", "de en", "en"},

		{"de/high", "en/high de/low", "de/low"},
		{"en/medium", "/high /low", "/low"},
		{"en/low", "/high /medium", "/medium"},
		{"en/high", "/low /", "/"},
		{"en/ultra", "/low /high", "/high"},
		{"en/ultra", "/high /ultra", "/ultra"},
		{"en/", "/low /high", "/high"},

		{"en/high/ios", "//android /", "/"},
		{"en/high/ios", "/high /low/iOS", "/low/iOS"},
		{"en/high/ios", "//android", "none"},
		{"de/high/ios", "en//ios de", "de"},

		{"en/high/ios/winter", "/high /low//winter", "/low//winter"},
		{"de/high/ios/winter", "de ///winter", "///winter"},
		{"de/high/ios/winter", "en///winter de", "de"},
		{"fr/high/ios/winter", "en en///winter", "en///winter"},
		{"en/high/ios/summer", "///winter /", "/"},
		{"en/high/ios/", "///winter", "none"},
	} {
		variants, fields := strings.Fields(c.variants), append(strings.Split(c.player, "/"), "", "", "")
		p := index.Profile{Language: fields[0], Quality: fields[1], Platform: fields[2], Variables: map[string]string{"season": fields[3]}}
		got := "none"
		if v, err := resolver(t, withVariants(t, release.Index{}, variants...), p).Resolve("c"); err == nil {
			got = variants[v.Size()]
		} else if !errors.Is(err, index.ErrNoVariant) {
			t.Error(err)
		}
		if got != c.want {
			t.Errorf("%s among %s: got %s, want %s", c.player, c.variants, got, c.want)
		}
	}
}

func TestAGameMayNameItsOwnDefaultLanguageAndTiers(t *testing.T) {
	x := withVariants(t, release.Index{DefaultLanguage: "ja", Qualities: []string{"sd", "hd"}}, "en/sd", "ja/sd", "ja/hd")
	for want, p := range map[int64]index.Profile{
		0: {Language: "fr", DefaultLanguage: "en"}, 1: {Language: "fr", Quality: "medium"}, 2: {Language: "fr", Quality: "high"},
	} {
		if v, err := resolver(t, x, p).Resolve("c"); err != nil || v.Size() != want {
			t.Errorf("%+v does not get variant %d: %v", p, want, err)
		}
	}
}

func TestATemplateHasACandidateForEachLanguage(t *testing.T) {
	x := parse(t, `[{"concept": "c", "concrete-asset": "{language}"}]`)
	for language, want := range map[string]string{
		"": "en", "en-US": "en-US en", "fr-CA": "fr-CA fr en", "pt_BR.UTF-8": "pt-BR pt_BR pt en",
		"zh-TW": "zh-TW zh-Hant zh en", "be@tarask": "be-tarask be@tarask be en",
		"sr_RS@latin": "sr-Latn-RS sr_RS@latin sr@latin sr-Latn sr en", "de_DE@euro": "de-DE de_DE@euro de en",
	} {
		candidates, _ := resolver(t, x, index.Profile{Language: language}).Candidates("c")
		var got []string
		for _, v := range candidates {
			got = append(got, v.Path())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q, want %q", language, got, want)
		}
	}
}

func TestADateWindowIncludesItsStartAndNotItsEnd(t *testing.T) {
	from := time.Date(2030, 12, 1, 0, 0, 0, 0, time.UTC)
	until := from.Add(time.Hour)
	x := withVariants(t, release.Index{Windows: []release.Window{
		{Variable: "season", Value: "winter", From: from, Until: until}, {Variable: "season", Value: "later", From: from},
	}}, "/")
	for at, want := range map[time.Time]string{from.Add(-1): "", from: "winter", until.Add(-1): "winter", until: "later"} {
		if got := resolver(t, x, index.Profile{Time: at}).Variable("season"); got != want {
			t.Errorf("at %v: got %q, want %q", at, got, want)
		}
	}
	if got := x.Changes(from.Add(-1)); len(got) != 2 || !got[0].Equal(from) || !got[1].Equal(until) {
		t.Errorf("changes: %v", got)
	}
}

func TestSplitsAreStableAndFollowTheirWeights(t *testing.T) {
	deal := func(users int, control, cheap uint32) (arms string) {
		x := withVariants(t, release.Index{Splits: []release.Split{{Variable: "shop", Salt: "s", Arms: []release.Arm{{Value: "a", Weight: control}, {Value: "b", Weight: cheap}}}}}, "/")
		if got := resolver(t, x, index.Profile{}).Variable("shop"); got != "a" {
			t.Errorf("no user gets %q", got)
		}
		if got := resolver(t, x, index.Profile{User: "0", Variables: map[string]string{"shop": "forced"}}).Variable("shop"); got != "forced" {
			t.Errorf("a forced arm is %q", got)
		}
		for user := range users {
			arms += resolver(t, x, index.Profile{User: fmt.Sprint(user)}).Variable("shop")
		}
		return arms
	}
	// Players must keep their arms in every later version.
	if got, want := deal(24, 1, 1), "aabbbbabbbabaabbbaabbbba"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	tenth, fifth := deal(5000, 90, 10), deal(5000, 80, 20)
	if share := float64(strings.Count(tenth, "b")) / 5000; math.Abs(share-0.1) > 0.015 {
		t.Errorf("an arm of 10%% has %v", share)
	}
	for user := range tenth {
		if tenth[user] == 'b' && fifth[user] != 'b' {
			t.Fatalf("user %d left an arm that grew", user)
		}
	}
}

func TestAnUnknownConceptSuggestsANearOne(t *testing.T) {
	r := resolver(t, parse(t, `{"bundles": [{"name": "b", "contents": ["loading-screen", "maps/level.tmx", "hero"]}]}`), index.Profile{})
	for asked, want := range map[string]string{
		"loading_screen": "loading-screen", "laoding-scren": "loading-screen", "Hero": "hero", "level": "maps/level.tmx", "villain": "", "": "",
	} {
		_, err := r.Resolve(asked)
		if unknown, ok := errors.AsType[*index.UnknownError](err); !ok || !errors.Is(err, fs.ErrNotExist) || unknown.Suggestion() != want {
			t.Errorf("%q: got %v, want %q", asked, err, want)
		}
	}
}

func TestResolveDoesNotAllocate(t *testing.T) {
	r := resolver(t, parse(t, plain), index.Profile{Language: "pt-BR"})
	for _, concept := range []string{"café", "logo", "ui/theme"} {
		if n := testing.AllocsPerRun(100, func() { _, _ = r.Resolve(concept) }); n != 0 {
			t.Errorf("%s: %v allocations", concept, n)
		}
	}
}
