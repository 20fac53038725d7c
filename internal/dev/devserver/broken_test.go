package devserver_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

func inBothKindsOfFolder(t *testing.T, files sample.Files, test func(*testing.T, *rig)) {
	t.Run("no manifest", func(t *testing.T) { test(t, newRig(t, files)) })
	files["satchel.toml"] = "languages = ['en']"
	t.Run("manifest", func(t *testing.T) { test(t, newRig(t, files)) })
}

func TestAHalfWrittenFileLeavesItsLastGoodVersion(t *testing.T) {
	testenv.Slow(t)
	files := sample.Files{
		"art/a.png": sample.PNG(8, 8),
		"art/b.tmx": `<map><tileset><image source="a.png"/></tileset></map>`,
		"c.json":    `{"hp": [1, 2, 3], /* typed by hand */ "x": 1,}`,
		"d.svg":     `<svg><g><rect/></g></svg>`,
		"e.wav":     "RIFF\x34\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00\x44\xac\x00\x00\x88\x58\x01\x00\x02\x00\x10\x00data\x10\x00\x00\x00" + strings.Repeat("x", 16),
		"f.ogg":     "OggS\x00\x04" + strings.Repeat("\x00", 20) + "\x01\x28\x01vorbis\x00\x00\x00\x00\x01\x44\xac\x00\x00" + strings.Repeat("x", 24),
		"g.gif":     "GIF89a\x01\x00\x01\x00\x00\x00\x00-pixels-\x00;",
		"h.txt":     "",
	}
	inBothKindsOfFolder(t, files, func(t *testing.T, r *rig) {
		if problems := r.Edition().Problems; len(problems) > 0 {
			t.Fatal(problems)
		}
		names := []string{"art/a.png", "art/b.tmx", "c.json", "d.svg", "e.wav", "f.ogg", "g.gif"}
		for _, name := range names {
			r.save(name, files[name][:len(files[name])/2])
			r.awaitProblem(name, "last good")
		}
		r.save("art/a.png", "") // the same bytes as h.txt
		e := r.awaitProblem("art/a.png", "not a PNG", "last good")
		g := r.play(loader.Config{}) // it starts after the damage
		for _, name := range names {
			g.shows(name, files[name])
		}
		if info := g.catchUp(e); len(info.Problems) != len(names) || !slices.Equal(info.Bundles, []string{"art"}) {
			t.Errorf("the game is told %q, and has bundles %v", info.Problems, info.Bundles)
		}
		if needs := e.Concept("art/b.tmx").Needs; !slices.Equal(needs, []string{"art/a.png"}) {
			t.Errorf("the map needs %v", needs)
		}
		for _, name := range names {
			r.save(name, files[name])
		}
		r.save("art/a.png", sample.PNG(9, 9))
		g.shows("art/a.png", sample.PNG(9, 9))
		r.await("no problem", func(e *devserver.Edition) bool { return len(e.Problems) == 0 })
	})
}

func TestAFileThatWasNeverGoodIsServedAsItIs(t *testing.T) {
	inBothKindsOfFolder(t, sample.Files{"art/a.png": "one", "b.json": "{"}, func(t *testing.T, r *rig) {
		g := r.play(loader.Config{})
		g.shows("art/a.png", "one")
		g.shows("b.json", "{")
		r.save("art/a.png", "two")
		g.shows("art/a.png", "two")
		e := r.awaitProblem("art/a.png", "warning", "as it is")
		if len(e.Problems) != 2 || !slices.Equal(e.Concept("art/a.png").Bundles, []string{"art"}) {
			t.Errorf("problems %v, concept %+v", e.Problems, e.Concept("art/a.png"))
		}
	})
}

func TestTheLastGoodVersionOutlivesADeletion(t *testing.T) {
	good := sample.PNG(8, 8)
	inBothKindsOfFolder(t, sample.Files{"a.png": good, "z": "z"}, func(_ *testing.T, r *rig) {
		r.remove("a.png")
		r.await("the deletion", func(e *devserver.Edition) bool { return len(e.Index().Concepts) == 1 })
		r.save("a.png", good[:20])
		r.awaitProblem("a.png", "last good")
		r.play(loader.Config{}).shows("a.png", good)
	})
}

func TestABrokenSourceKeepsItsVariantsAndGeneratedTiers(t *testing.T) {
	r := newRig(t, sample.Files{
		"satchel.toml": "[[asset]]\nfiles = '{language}/t.png'\n[[generate]]\nfiles = '*/t.png'\nscale = {low = 0.5}\n",
		"en/t.png":     sample.PNG(8, 8),
		"de/t.png":     sample.PNG(16, 16),
	})
	g := r.play(loader.Config{Profile: loader.Profile{Language: "de", Quality: "low"}})
	low, err := g.Bytes(t.Context(), "t.png")
	sample.Must(t, err)
	r.save("de/t.png", "half")
	if c := r.awaitProblem("de/t.png", "last good").Concept("t.png"); len(c.Variants) != 4 {
		t.Errorf("the concept has become %+v", c)
	}
	r.play(loader.Config{Profile: loader.Profile{Language: "de", Quality: "low"}}).shows("t.png", string(low))
}
