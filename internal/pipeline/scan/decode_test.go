package scan

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestEachContentIsDecodedOnce(t *testing.T) {
	const noPixels = "GIF89a\x01\x00\x01\x00\x00\x00\x00;"
	decoded := 0
	o := Options{
		Source: sample.Tree(t, sample.Files{
			"a.gif": noPixels, "copy.gif": noPixels, "good.png": sample.PNG(2, 2), "own.gif": noPixels + " ", "draft.gif": noPixels + "  ",
			"satchel.toml": "own-decoder = 'own.gif'\nexclude = 'draft.gif'",
		}),
		State: t.TempDir(), Decode: true, Released: func(release.Digest) bool { decoded++; return false },
	}
	for _, name := range []string{"a.gif", "moved.gif"} {
		sample.Must(t, os.Rename(filepath.Join(o.Source, "a.gif"), filepath.Join(o.Source, name)))
		planner, p := scan(t, o)
		sample.Must(t, planner.Save())
		sample.WantError(t, p.Problems, "2 problems", name+": warning: ebitenasset fails on it (gif: missing image data): export it again", "copy.gif: warning")
		if decoded != 2 {
			t.Errorf("with %s, %d files have been decoded, want 2", name, decoded)
		}
	}
}
