//go:build !js

package main

import (
	"bytes"
	"encoding/json"
	"image"
	"image/draw"
	"image/png"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/satchel/satchel/example/game/origin"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// unbake returns every concept of a baked folder, with the content of those that are in it.
func unbake(t *testing.T, folder fs.FS) map[string][]byte {
	config := loaderConfig("", "", settings{Language: languages[0], Quality: qualities[0]})
	config.Baked = folder
	l := must(loader.Open(config))
	defer l.Close()
	concepts := map[string][]byte{}
	if err := fs.WalkDir(l.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			concepts[name], _ = fs.ReadFile(l.CachedFS(), name)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return concepts
}

// lookAlike allows for another compressor, and for another processor's rounding.
func lookAlike(a, b []byte) bool {
	pixels := func(file []byte) []byte {
		img := must(png.Decode(bytes.NewReader(file)))
		rgba := image.NewRGBA(img.Bounds())
		draw.Draw(rgba, rgba.Rect, img, image.Point{}, draw.Src)
		return rgba.Pix
	}
	return slices.EqualFunc(pixels(a), pixels(b), func(x, y byte) bool { return max(x, y)-min(x, y) <= 4 })
}

func TestTheBakedFolderIsFresh(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	dir := t.TempDir()
	if err := origin.Bake(t.Context(), dir); err != nil {
		t.Fatal(err)
	}
	have, want := unbake(t, baked), unbake(t, os.DirFS(dir))
	if len(have["ui/font.ttf"]) == 0 || !slices.Equal(slices.Sorted(maps.Keys(have)), slices.Sorted(maps.Keys(want))) {
		t.Fatal("the baked index lists other concepts: run go generate ./example/game")
	}
	for name, a := range have {
		b := want[name]
		if !bytes.Equal(a, b) && (path.Ext(name) != ".png" || a == nil || b == nil || !lookAlike(a, b)) {
			t.Errorf("%s is stale: run go generate ./example/game", name)
		}
	}
}

func TestTheBakedFolderIsUnderAMegabyte(t *testing.T) {
	total := 0
	for _, name := range must(fs.Glob(baked, "baked/objects/*")) {
		total += len(must(baked.ReadFile(name)))
	}
	if total == 0 || total > 900_000 {
		t.Errorf("it holds %d bytes", total)
	}
}

func TestEveryLanguageHasEveryPhrase(t *testing.T) {
	keys := func(language string) []string {
		var phrases map[string]string
		if err := json.Unmarshal(must(os.ReadFile(filepath.Join("origin", "written", "text", language, "game.json"))), &phrases); err != nil {
			t.Fatal(err)
		}
		return slices.Sorted(maps.Keys(phrases))
	}
	for _, language := range languages[1:] {
		if got, want := keys(language), keys(languages[0]); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", language, got, want)
		}
	}
}
