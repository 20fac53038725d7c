// Command embedded is command streamed without Satchel: its images are in the binary,
// and it decodes them all in its first tick, or one in each tick if it starts later.
package main

import (
	"embed"
	"image/png"
	"log"
	"strconv"
	"syscall/js"

	"github.com/hajimehoshi/ebiten/v2"
)

//go:embed all:assets
var assets embed.FS

type game struct {
	wait    int
	playing bool
	names   []string
	images  []*ebiten.Image
}

func (g *game) Update() error {
	if g.wait--; g.wait == -1 {
		js.Global().Call("loadingBegins")
	}
	if g.wait >= 0 || len(g.images) == len(g.names) {
		return nil
	}
	for _, name := range g.names[len(g.images):] {
		file, err := assets.Open("assets/" + name)
		if err != nil {
			return err
		}
		img, err := png.Decode(file)
		if err != nil {
			return err
		}
		g.images = append(g.images, ebiten.NewImageFromImage(img))
		if g.playing {
			break
		}
	}
	return nil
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

// arguments returns the page's variable args.
func arguments() (args []string) {
	list := js.Global().Get("args")
	for i := range list.Length() {
		args = append(args, list.Index(i).String())
	}
	return args
}

func main() {
	args := arguments()
	wait, _ := strconv.Atoi(args[0])
	log.Fatal(ebiten.RunGame(&game{wait: wait, playing: wait > 0, names: args[1:]}))
}
