// Command ported is a game that has left go:embed. It reads one file before it starts
// its engine and one in its first tick, and then fills the screen with green. With the query
// "?blank" it does not wait for the files, and draws nothing.
package main

import (
	"image/color"
	"io/fs"
	"log"
	"syscall/js"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/loader"
)

type game struct {
	assets fs.FS
	level  []byte
}

func (g *game) Update() (err error) {
	if g.level == nil {
		g.level, err = fs.ReadFile(g.assets, "late/level")
	}
	return err
}

func (*game) Draw(screen *ebiten.Image)  { screen.Fill(color.RGBA{0, 255, 0, 255}) }
func (*game) Layout(w, h int) (int, int) { return w, h }

type blank struct {
	game
	frames int
}

func (*blank) Update() error { return nil }

func (b *blank) Draw(*ebiten.Image) {
	if b.frames++; b.frames == 3 {
		log.Print("blank frames are drawn")
	}
}

func main() {
	l, err := loader.Open(loader.Config{IndexURL: "content/live.json", CacheDir: "cache"})
	if err != nil {
		log.Fatal(err)
	}
	if js.Global().Get("location").Get("search").String() == "?blank" {
		log.Fatal(ebiten.RunGame(new(blank)))
	}
	g := &game{assets: l.FS()}
	if _, err := fs.ReadFile(g.assets, "early/font"); err != nil {
		log.Fatal(err)
	}
	log.Fatal(ebiten.RunGame(g))
}
