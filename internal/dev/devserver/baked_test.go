package devserver_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/bake"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
)

// story is published compressed, so a development server does not have the release's file.
var story = sample.Text(1, 20_000)

// newBakedRig returns a rig whose folder has changed since the binary was baked.
func newBakedRig(t *testing.T) (*rig, fs.FS) {
	files := sample.Files{"satchel.toml": "core = 'menu/*'", "menu/title": "baked", "menu/logo": "logo", "story": story}
	out, baked := t.TempDir(), filepath.Join(t.TempDir(), "baked")
	_, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, files), Out: out, Channel: "live"})
	sample.Must(t, err)
	_, err = bake.Run(t.Context(), bake.Options{Release: destination.NewFolder(out), Out: baked})
	sample.Must(t, err)
	files["menu/title"], files["menu/new"] = "edited", "new"
	return newRig(t, files), os.DirFS(baked)
}

func TestAGameWithBakedFilesSeesTheFolderFromItsFirstRead(t *testing.T) {
	r, baked := newBakedRig(t)
	for _, activation := range []loader.Activation{loader.Automatic, loader.Manual} {
		for concept, want := range (sample.Files{"menu/title": "edited", "menu/new": "new", "menu/logo": "logo", "story": story}) {
			g := r.play(loader.Config{Baked: baked, Activation: activation})
			if got, err := g.Bytes(t.Context(), concept); string(got) != want {
				t.Errorf("%s is %.20q, %v", concept, got, err)
			}
		}
	}
}

func TestAHandleNeverShowsTheBakedVersionOfAnEditedFile(t *testing.T) {
	r, baked := newBakedRig(t)
	g := r.play(loader.Config{Baked: baked})
	var seen []string
	loader.Load(g.scope, "menu/title", text).OnChange(func(value string, _ error) { seen = append(seen, value) })
	g.shows("menu/title", "edited")
	r.save("menu/title", "again")
	g.until("the save", func() bool { return slices.Contains(seen, "again") })
	if !slices.Equal(seen, []string{"edited", "again"}) {
		t.Errorf("the handle showed %q", seen)
	}
}

func TestBakedFilesServeUntilTheServerStarts(t *testing.T) {
	r, baked := newBakedRig(t)
	r.stop()
	g := r.play(loader.Config{Baked: baked})
	g.shows("menu/title", "baked")
	missing := loader.Load(g.scope, "story", text)
	g.until("a failed download", func() bool { return missing.Err() != nil })
	r.start()
	g.shows("menu/title", "edited")
	g.shows("story", story)
}
