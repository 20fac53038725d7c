package index_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
)

// withVariants returns a built index of one concept, "c". Each variant is written
// "language/quality/platform/season", and its size is its position.
func withVariants(t testing.TB, x release.Index, variants ...string) *index.Index {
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
		{"fr-CA", "fr-FR / en", "fr-FR"},
		{"ja", "en ja-JP", "ja-JP"},
		{"de", "de-AT de-DE en", "de-DE"},
		{"de", "de-DE de", "de"},
		{"de-DE", "de de_DE", "de_DE"},
		{"ko", "en-GB en-US de", "en-US"},
		{"en-AU", "en-US en-GB", "en-GB"},
		{"en-GB", "en-XA en-x-pirate en", "en"},
		{"en-x-pirate", "en en-x-pirate", "en-x-pirate"},
		{"es-CL", "es-ES es-MX", "es-MX"},
		{"pt-AO", "pt-BR pt-PT", "pt-PT"},
		{"pt", "pt-PT pt-BR", "pt-BR"},
		{"nb_NO.UTF-8", "en no", "no"},
		{"no", "en nn nb-NO", "nb-NO"},
		{"nn_NO", "en no", "no"},
		{"fil-PH", "en tl", "tl"},
		{"tl", "en fil", "fil"},
		{"da", "en nb", "en"},
		{"ca-ES", "en es", "en"},
		{"be", "en ru", "en"},
		{"zh-TW", "zh zh-HK", "zh-HK"},
		{"zh-TW", "en zh", "zh"},
		{"zh-SG", "zh-TW zh-CN", "zh-CN"},
		{"sr-Latn", "en sr-Cyrl", "en"},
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

func TestAPlayersFurtherLanguagesComeBeforeTheDefault(t *testing.T) {
	p := index.Profile{Language: "gl", FallbackLanguages: []string{"pt", "es_ES", "en"}, Variables: map[string]string{"season": "winter"}}
	for variants, why := range map[string]string{
		"gl es": "it matches the profile", "pt-PT es": "gl falls back to pt-PT", "es en///winter": "gl falls back to es", "en de": "gl falls back to en",
	} {
		e, err := resolver(t, withVariants(t, release.Index{}, strings.Fields(variants)...), p).Explain("c")
		if err != nil || e.Choices[0].Size != 0 || e.Choices[0].Reason != why {
			t.Errorf("among %s: got %v, %v", variants, e, err)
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
		"": "", "en-GB": "en-GB", "ja": "ja ja-JP", "fr-CA": "fr-CA fr fr-FR", "pt_BR.UTF-8": "pt-BR pt_BR pt",
		"de_AT": "de-AT de_AT de de-DE de_DE", "es-MX": "es-MX es-419 es es-ES", "pirate": "pirate",
		"nb_NO.UTF-8": "nb-NO nb_NO nb no", "no": "no no-NO nb", "nn-NO": "nn-NO nn no nb", "tl": "tl tl-PH fil",
		"zh-TW": "zh-TW zh-Hant zh", "zh-Hant": "zh-Hant zh-TW zh", "zh-Hans-CN": "zh-Hans-CN zh-CN zh-Hans zh",
		"be@tarask": "be-tarask be@tarask be be-BY be_BY", "de_DE@euro": "de-DE de_DE@euro de_DE de",
		"sr_RS@latin": "sr-Latn-RS sr_RS@latin sr@latin sr-Latn sr",
	} {
		candidates, _ := resolver(t, x, index.Profile{Language: language}).Candidates("c")
		var got []string
		for _, v := range candidates {
			got = append(got, v.Path())
		}
		if strings.Join(got, " ") != strings.TrimSpace(want+" en en-US") {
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

func TestAYearlyWindowRepeatsFromItsFirstYearOn(t *testing.T) {
	day := func(text string) time.Time {
		at, _ := time.Parse(time.DateOnly, text)
		return at
	}
	source := release.Index{Windows: []release.Window{{Variable: "season", Value: "winter", From: day("2030-12-01"), Until: day("2031-01-07"), Yearly: true}}}
	x := withVariants(t, source, "/")
	// An index may write the later years out too.
	writtenOut := source
	writtenOut.Windows = append(slices.Clip(source.Windows), release.Window{Variable: "season", Value: "winter", From: day("2031-12-01"), Until: day("2032-01-07"), Repeat: true})
	text, _ := writtenOut.Encode()
	older := parse(t, string(text))
	for _, c := range []struct{ at, want, next string }{
		{"2027-12-24", "", "2030-12-01"}, {"2030-12-01", "winter", "2031-01-07"}, {"2031-01-07", "", "2031-12-01"},
		{"2036-01-06", "winter", "2036-01-07"}, {"2044-11-30", "", "2044-12-01"}, {"2130-12-31", "winter", "2131-01-07"},
	} {
		for _, x := range []*index.Index{x, older} {
			got, changes := resolver(t, x, index.Profile{Time: day(c.at)}).Variable("season"), x.Changes(day(c.at))
			if got != c.want || len(changes) == 0 || !changes[0].Equal(day(c.next)) {
				t.Errorf("on %s: got %q until %v, want %q until %s", c.at, got, changes, c.want, c.next)
			}
		}
	}
	if decoded, err := release.DecodeIndex(text); err != nil || !slices.Equal(decoded.Windows, source.Windows) {
		t.Errorf("decoded %v, %v", decoded, err)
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

// BenchmarkFor times the matching of languages, which is part of every start.
func BenchmarkFor(b *testing.B) {
	x := withVariants(b, release.Index{}, strings.Fields("en-US en-GB de fr fr-CA es-ES es-419 pt-BR pt-PT it ja ko nb pl ru tr zh-Hans zh-Hant")...)
	for b.Loop() {
		if _, err := x.For(index.Profile{Language: "es_MX.UTF-8"}); err != nil {
			b.Fatal(err)
		}
	}
}
