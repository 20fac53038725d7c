package scan

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/pipeline/statcache"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// scan plans a tree, and checks that a client accepts the index, problems or not.
func scan(t testing.TB, o Options) (*Planner, *Plan) {
	t.Helper()
	if o.State == "" {
		o.State = t.TempDir()
	}
	planner, err := New(o)
	sample.Must(t, err)
	p, err := planner.Scan(t.Context())
	sample.Must(t, err)
	data, err := p.Index.Encode()
	sample.Must(t, err)
	_, err = index.Parse(data)
	sample.Must(t, err)
	return planner, p
}

func planOf(t *testing.T, files sample.Files) *Plan {
	t.Helper()
	_, p := scan(t, Options{Source: sample.Tree(t, files)})
	return p
}

// wantConcepts compares a plan with lines such as "a core +bundle >need [k=v]".
func wantConcepts(t *testing.T, p *Plan, want ...string) {
	t.Helper()
	sample.Must(t, p.Problems.Err())
	var got []string
	for _, c := range p.Index.Concepts {
		line := c.Name
		if c.Core {
			line += " core"
		}
		for _, b := range c.Bundles {
			line += " +" + b
		}
		for _, n := range c.Needs {
			line += " >" + n
		}
		for _, v := range c.Variants {
			if len(c.Variants) > 1 || v.When != nil {
				line += " [" + inspect.Describe(v.When) + "]"
			}
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWithNoManifestAnyFileIsAConceptAndLitterIsNot(t *testing.T) {
	p := planOf(t, sample.Files{
		"top.txt": "", "art/cafe\u0301 +%#.png": "no image", "maps/a.tmx": "\x00",
		".git/config": "", "art/.DS_Store": "", "art/Thumbs.db": "", "art/a.png~": "", "art/#a#": "", "__MACOSX/a": "", "a.swp": "",
		"old/live.json": "{}", "old/.satchel/history/live/1.json": "",
	})
	wantConcepts(t, p, "art/café +%#.png +art", "maps/a.tmx +maps", "top.txt")
	if len(p.Problems) != 2 {
		t.Errorf("want warnings for the image and the map, got %v", p.Problems)
	}
}

func TestAManifestMapsFilesToConcepts(t *testing.T) {
	p := planOf(t, sample.Files{
		"satchel.toml": `core = ["title"]
			exclude = ["**/*.psd"]
			needs = { "levels/*" = ["text.po", "levels/common"] }
			asset = [
				{ files = "text/{language}.po" },
				{ files = "ui/title.jpeg2", concept = "title" },
				{ files = "ui/xmas.jpeg2", concept = "title", when = { season = "winter" } },
			]
			bundle = [{ name = "menu", include = ["ui", "text.po"], auto = true }, { name = "levels" }, { name = "empty", include = [] }]`,
		"text/de.po": "", "text/pt_BR.po": "", "ui/title.jpeg2": "", "ui/xmas.jpeg2": "", "ui/title.psd": "", "levels/1": "", "levels/common": "",
	})
	wantConcepts(t, p,
		"levels/1 +levels >levels/common >text.po", "levels/common +levels >text.po",
		"text.po +menu [language=de] [language=pt_BR]", "title core +menu [] [season=winter]")
	if want := []release.Bundle{{Name: "menu", Auto: true}, {Name: "levels"}, {Name: "empty"}}; !slices.Equal(p.Index.Bundles, want) {
		t.Errorf("bundles are %v", p.Index.Bundles)
	}
}

func TestAllProblemsAreReportedInOneRun(t *testing.T) {
	p := planOf(t, sample.Files{
		"satchel.toml": `colour = 1
			core = "*.ogg"
			asset = [{ files = "l/{language}/*" }, { files = "x", concept = "Y" }, { files = "z", concept = "y/z" }, { files = "w", concept = "a/w" }]
			[needs]
			a = "b"
			b = "a"`,
		"l/pt_BR/t": "", "l/pt-BR/t": "", "l/no language/t": "", "x": "", "y": "", "z": "", "w": "", "a": "", "b": "",
		"cut.png": sample.PNG(4, 4)[:50], "m.tmx": "<map>\n<image source='gone.png'/></map>",
	})
	sample.WantError(t, p.Problems.Err(),
		`satchel.toml:1: unknown key "colour"`, `satchel.toml:2: "*.ogg" matches no`, "satchel.toml:6: dependency cycle: b needs a needs b",
		"l/pt_BR/t: this file and l/pt-BR/t are both the variant", "l/no language/t: ", `y: "y" differs only in case from "Y" (of x)`,
		`w: "a" is both a folder of concepts and a concept`, "cut.png: the image is broken", "m.tmx:2: it refers to gone.png")
}

func TestLinksAreFollowedOnlyInsideTheTree(t *testing.T) {
	dir := sample.Tree(t, sample.Files{"a/file": "x", "b/other": "y", ".env": "secret"})
	link := func(name, target string) {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Skipf("this system cannot make links: %v", err)
		}
	}
	link("alias", "a/file")
	link("c", "a")
	_, p := scan(t, Options{Source: dir})
	wantConcepts(t, p, "a/file +a", "alias", "b/other +b", "c/file +c")

	link("out", t.TempDir())
	link("dangling", "nowhere")
	link("hidden", ".env")
	link("a/up", "..")
	link("a/b", "../b")
	link("b/a", "../a")
	_, p = scan(t, Options{Source: dir})
	sample.WantError(t, p.Problems.Err(), "out: the link leads out", "dangling: the link leads nowhere", "hidden: the link leads to .env",
		"a/up: the link leads to a folder that holds it", "a/b/a: the link leads to a folder that holds it")
}

func TestALenientPlanAcceptsAPartialTree(t *testing.T) {
	_, p := scan(t, Options{Lenient: true, Source: sample.Tree(t, sample.Files{
		"satchel.toml": "core = 'menu/**'\nneeds = { 'm.tmx' = 'song' }", "m.tmx": "<map><image source='t.png'/></map>",
	})})
	wantConcepts(t, p, "m.tmx")
	if got := p.Absent["m.tmx"]; !slices.Equal(got, []string{"song", "t.png"}) {
		t.Errorf("absent are %v", got)
	}
}

func TestAnEditThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no change time that a program cannot set back")
	}
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(200 * 365 * 24 * time.Hour) // on the fake clock, every file is now old enough to be remembered
		o := Options{Source: t.TempDir(), State: t.TempDir()}
		path, then := filepath.Join(o.Source, "a"), time.Unix(1e9, 0)
		var stamp statcache.Stamp
		for _, content := range []string{"one", "two", "six"} {
			// The edit is repeated until the file system's clock has ticked.
			for before := stamp; stamp.Changed == before.Changed; {
				sample.Must(t, os.WriteFile(path, []byte(content), 0o666))
				sample.Must(t, os.Chtimes(path, then, then))
				stamp, _ = statcache.Stat(path)
			}
			planner, p := scan(t, o)
			sample.Must(t, planner.Save())
			if _, remembered := planner.digests.Get("a", stamp); !remembered || p.Index.Concepts[0].Variants[0].SHA256 != release.Sum([]byte(content)) {
				t.Fatalf("the edit to %q was missed, or not remembered", content)
			}
		}
	})
}

func TestTheCorpusHasItsLanguagesAndMapDependencies(t *testing.T) {
	files := sample.Read(t, filepath.Join(testenv.Corpus(t), "game"))
	files["satchel.toml"] = "[[asset]]\nfiles = 'locales/{language}/*.po'"
	p := planOf(t, files)
	sample.Must(t, p.Problems.Err())
	x := &inspect.Index{Index: p.Index}
	if c := x.Concept("locales/game.po"); len(c.Variants) != 13 || c.Template != "locales/{language}/game.po" {
		t.Errorf("got %d variants of %q", len(c.Variants), c.Template)
	}
	if needs := x.Concept("maps/level.tmx").Needs; !slices.Contains(needs, "tiles/tiles.tsx") || len(x.Concept("tiles/tiles.tsx").Needs) < 100 {
		t.Errorf("the map needs %v", needs)
	}
}
