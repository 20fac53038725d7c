// Command streamed shows images that Satchel loads. Its arguments are the tick at
// which to start, and their concepts.
package main

import (
	"log"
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
	budget time.Duration
	names  []string
	images []loader.Handle[*ebiten.Image]
}

func (g *game) Update() error {
	if g.wait--; g.wait == -1 {
		js.Global().Call("loadingBegins")
		for _, concept := range g.names {
			g.images = append(g.images, loader.Load(g.scope, concept, ebitenasset.Image))
		}
	}
	g.loader.Update(g.budget)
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
	l, err := loader.Open(loader.Config{IndexURL: "content/live.json", CacheDir: "game"})
	if err != nil {
		log.Fatal(err)
	}
	wait, _ := strconv.Atoi(args[0])
	budget := 2 * time.Millisecond
	if wait == 0 {
		budget = 12 * time.Millisecond // nothing else is on the screen yet
	}
	log.Fatal(ebiten.RunGame(&game{loader: l, scope: l.NewScope(), wait: wait, budget: budget, names: args[1:]}))
}
