package inspector_test

import (
	"flag"
	"image/png"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/example/game/origin"
	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/dev/inspector"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/console"
)

var screenshot = flag.String("screenshot", "", "write a picture of the inspector, for the manual, to this file")

var screenshots = flag.String("screenshots", "", "save the other tests' screenshots in this `folder`")

func saveScreenshot(t *testing.T, tab *browser.Tab) {
	if *screenshots != "" {
		sample.Must(t, os.WriteFile(filepath.Join(*screenshots, filepath.Base(t.Name())+".png"), tab.Screenshot(), 0o666))
	}
}

func TestThePictureForTheManual(t *testing.T) {
	if *screenshot == "" {
		t.Skip("it only draws docs/images/inspector.png: give -screenshot")
	}
	source := t.TempDir()
	sample.Must(t, origin.WriteSource(source, origin.Summer))
	url := serve(t, devserver.Options{Source: source}, inspector.Options{Title: "assets"})
	tab := open(t, url)
	_, err := chromedp.Call(tab.Context(), emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	sample.Must(t, err)
	c := loader.Config{CacheDir: t.TempDir(), Connections: 2, Profile: loader.Profile{Language: "en", Quality: "high"}}
	l, _ := play(t, url, c, console.Config{Name: "skypost"})
	tab.Await(`!one('#game').hidden`)

	pictures, scope, decoder := []string{}, l.NewScope(), loader.DecodeFunc(png.Decode)
	sample.Must(t, fs.WalkDir(l.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if filepath.Ext(name) == ".png" && len(pictures) < 18 {
			pictures = append(pictures, name)
		}
		return err
	}))
	sample.Must(t, l.Keep(loader.Concepts(pictures[:4]...)).Wait(t.Context()))
	tab.Await(`texts('.request').length >= 4`)
	click(tab, "#clear")
	for _, name := range pictures {
		loader.Load(scope, name, decoder)
	}
	tab.Await(`one('.track .ready')`)
	sample.Must(t, os.Truncate(filepath.Join(source, pictures[1]), 200))
	click(tab, ".row:nth-child(6)")
	browser.Run(tab, chromedp.MouseClickXY(100, 600)) // so that no row is under the pointer
	tab.Await(`one('#problems .error') && texts('.track .ready').length == 18 && [...document.images].every((i) => i.complete)`)
	sample.Must(t, os.WriteFile(*screenshot, tab.Screenshot(), 0o666))
}
