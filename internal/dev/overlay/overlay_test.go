package overlay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/dev/overlay"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/scan"
	"github.com/satchel/satchel/internal/testing/sample"
)

const manifest = `
[[asset]]
files = "text/{language}/*.po"
[[asset]]
files = "ui/sign_{language}[[]1].txt"
[[asset]]
files = "themes/{season}/*"
[[asset]]
files = "menu/title.txt"
concept = "title"
[[asset]]
files = "menu/title-snow.txt"
concept = "title"
when = { season = "winter" }
[[asset]]
files = "art/*.txt"
concept = "*"
[[generate]]
files = "tiles.png"
scale = { low = 0.5 }
[[bundle]]
name = "start"
include = ["text/**", "art/**"]
[needs]
"hero" = ["tiles.png"]
`

func planOf(t *testing.T, files sample.Files, lenient bool) *scan.Plan {
	planner, err := scan.New(scan.Options{Source: sample.Tree(t, files), State: t.TempDir(), Lenient: lenient})
	sample.Must(t, err)
	p, err := planner.Scan(t.Context())
	sample.Must(t, err)
	sample.Must(t, p.Problems.Err())
	return p
}

func published(t *testing.T) *release.Index {
	return planOf(t, sample.Files{
		"satchel.toml": manifest, "text/en/game.po": "1", "text/pt_BR/game.po": "2", "ui/sign_de[1].txt": "3", "ui/sign_en[1].txt": "4",
		"themes/sky.txt": "5", "themes/winter/sky.txt": "6", "menu/title.txt": "7", "menu/title-snow.txt": "8",
		"art/hero.txt": "9", "tiles.png": sample.PNG(8, 8),
	}, false).Index
}

func apply(t *testing.T, base *release.Index, files sample.Files) (*release.Index, string) {
	p := planOf(t, files, true)
	x, problems := overlay.New(base).Apply(overlay.Local{Index: p.Index, Absent: p.Absent, Mapped: files["satchel.toml"] != ""})
	text, err := x.Encode()
	sample.Must(t, err)
	_, err = index.Parse(text)
	sample.Must(t, err)
	return x, problems.Error()
}

// variants lists each variant as "concept[conditions]", if ok accepts its digest.
func variants(x *release.Index, ok func(release.Digest) bool) (list []string) {
	for _, c := range x.Concepts {
		for _, v := range c.Variants {
			if ok(v.SHA256) {
				list = append(list, c.Name+strings.TrimPrefix(fmt.Sprint(v.When), "map"))
			}
		}
	}
	return list
}

func named(x *release.Index, name string) release.Concept {
	return x.Concepts[slices.IndexFunc(x.Concepts, func(c release.Concept) bool { return c.Name == name })]
}

func TestALocalFileReplacesItsOwnVariantAndNoOther(t *testing.T) {
	base, local := published(t), sample.PNG(4, 6)
	isLocal := func(d release.Digest) bool { return d == release.Sum([]byte(local)) }
	before := variants(base, func(release.Digest) bool { return true })
	for file, want := range map[string]string{
		"text/en/game.po":       "text/game.po[language:en]",
		"text/pt-BR/game.po":    "text/game.po[language:pt_BR]",
		"text/fr/game.po":       "text/game.po[language:fr]",
		"ui/sign_de[1].txt":     "ui/sign[1].txt[language:de]",
		"themes/sky.txt":        "themes/sky.txt[]",
		"themes/winter/sky.txt": "themes/sky.txt[season:winter]",
		"menu/title-snow.txt":   "title[season:winter]",
		"art/hero.txt":          "hero[]",
		"tiles.png":             "tiles.png[quality:high] tiles.png[quality:low]",
		"new/thing.txt":         "new/thing.txt[]",
	} {
		x, _ := apply(t, base, sample.Files{file: local})
		if got := strings.Join(variants(x, isLocal), " "); got != want {
			t.Errorf("%s became %s, want %s", file, got, want)
		}
		after := variants(x, func(release.Digest) bool { return true })
		if slices.ContainsFunc(before, func(v string) bool { return !slices.Contains(after, v) }) {
			t.Errorf("with %s there are only %v", file, after)
		}
	}
	if leaked := variants(base, isLocal); leaked != nil {
		t.Errorf("the published index now has local %v", leaked)
	}
}

func TestBundlesAndNeedsCarryOver(t *testing.T) {
	x, problems := apply(t, published(t), sample.Files{
		"art/hero.txt": "mine",
		"maps/a.tmx":   `<map><image source="../art/hero.txt"/><image source="../themes/winter/sky.txt"/><image source="lost.png"/></map>`,
	})
	if c := named(x, "hero"); !slices.Equal(c.Bundles, []string{"start"}) || !slices.Equal(c.Needs, []string{"tiles.png"}) {
		t.Errorf("the hero has become %+v", c)
	}
	if needs := named(x, "maps/a.tmx").Needs; !slices.Equal(needs, []string{"hero", "themes/sky.txt"}) || !strings.Contains(problems, "maps/lost.png") {
		t.Errorf("the map needs %v, with %s", needs, problems)
	}
}

func TestALocalManifestDecidesAndGenerates(t *testing.T) {
	base := published(t)
	x, _ := apply(t, base, sample.Files{"satchel.toml": manifest, "tiles.png": sample.PNG(16, 16), "menu/title.txt": "mine"})
	isNew := func(d release.Digest) bool {
		return variants(base, func(old release.Digest) bool { return old == d }) == nil
	}
	if got := variants(x, isNew); !slices.Contains(got, "title[]") || !slices.Contains(got, "tiles.png[quality:high]") || len(named(x, "title").Variants) != 2 {
		t.Errorf("the new variants are %v", got)
	}
	if tiers := named(x, "tiles.png").Variants; tiers[0].SHA256 == tiers[1].SHA256 {
		t.Error("the low tier was not scaled")
	}
}

func TestTheSourceOfACommandDoesNotReplaceItsProduct(t *testing.T) {
	product := release.Sum([]byte("encoded"))
	base := &release.Index{Concepts: []release.Concept{
		{Name: "theme.ogg", Template: "theme.flac", Variants: []release.Variant{{Object: release.Object{SHA256: product}}}},
	}}
	x, problems := apply(t, base, sample.Files{"theme.flac": "raw"})
	if named(x, "theme.ogg").Variants[0].SHA256 != product || !strings.Contains(problems, "satchel.toml") {
		t.Errorf("got %+v, with %s", x.Concepts, problems)
	}
}
