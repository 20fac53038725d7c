// Command streamed shows images that Satchel loads. Its arguments are the tick at
// which to start, and their concepts.
package main

import (
	"log"
	"os"
	"strconv"
	"syscall/js"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
)

type game struct {
	loader *loader.Loader
	scope  *loader.Scope
	wait   int
	images []loader.Handle[*ebiten.Image]
}

func (g *game) Update() error {
	if g.wait--; g.wait == -1 {
		js.Global().Call("loadingBegins")
		for _, concept := range os.Args[2:] {
			g.images = append(g.images, loader.Load(g.scope, concept, ebitenasset.Image))
		}
	}
	g.loader.Update(2 * time.Millisecond)
	return g.scope.Err()
}

func (g *game) Draw(screen *ebiten.Image) {
	if g.wait < 0 && g.scope.Ready() {
		for _, h := range g.images {
			img, _ := h.Get()
			screen.DrawImage(img, nil)
		}
		js.Global().Call("allShown")
	}
}

func (*game) Layout(int, int) (int, int) { return 64, 64 }

func main() {
	l, err := loader.Open(loader.Config{IndexURL: "../content/live.json", CacheDir: "game"})
	if err != nil {
		log.Fatal(err)
	}
	wait, _ := strconv.Atoi(os.Args[1])
	log.Fatal(ebiten.RunGame(&game{loader: l, scope: l.NewScope(), wait: wait}))
}
