// Command embedded is command streamed without Satchel: its images are in the binary,
// and it decodes one in each tick.
package main

import (
	"embed"
	"image/png"
	"log"
	"os"
	"strconv"
	"syscall/js"

	"github.com/hajimehoshi/ebiten/v2"
)

//go:embed assets
var assets embed.FS

type game struct {
	wait   int
	names  []string
	images []*ebiten.Image
}

func (g *game) Update() error {
	if g.wait--; g.wait == -1 {
		js.Global().Call("loadingBegins")
	}
	if g.wait >= 0 || len(g.images) == len(g.names) {
		return nil
	}
	file, err := assets.Open("assets/" + g.names[len(g.images)])
	if err != nil {
		return err
	}
	img, err := png.Decode(file)
	if err == nil {
		g.images = append(g.images, ebiten.NewImageFromImage(img))
	}
	return err
}

func (g *game) Draw(screen *ebiten.Image) {
	if len(g.images) == len(g.names) {
		for _, img := range g.images {
			screen.DrawImage(img, nil)
		}
		js.Global().Call("allShown")
	}
}

func (*game) Layout(int, int) (int, int) { return 64, 64 }

func main() {
	wait, _ := strconv.Atoi(os.Args[1])
	log.Fatal(ebiten.RunGame(&game{wait: wait, names: os.Args[2:]}))
}
