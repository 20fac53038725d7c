// Command ported is a game that has left go:embed. It reads one file before it starts
// its engine and one in its first tick, and then fills the screen with green.
package main

import (
	"image/color"
	"io/fs"
	"log"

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

func main() {
	l, err := loader.Open(loader.Config{IndexURL: "content/live.json", CacheDir: "cache"})
	if err != nil {
		log.Fatal(err)
	}
	g := &game{assets: l.FS()}
	if _, err := fs.ReadFile(g.assets, "early/font"); err != nil {
		log.Fatal(err)
	}
	log.Fatal(ebiten.RunGame(g))
}
