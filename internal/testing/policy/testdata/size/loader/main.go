// Command loader is command bare with a loader. Ebitengine uses reflection, so the linker
// keeps every method of the loader, and not only those that are called here.
package main

import (
	"context"
	"io"
	"log"
	"os"
	"time"

	"github.com/hajimehoshi/ebiten/v2"

	"github.com/satchel/satchel/loader"
)

type game struct{ loader *loader.Loader }

func (g game) Update() error {
	g.loader.Update(time.Millisecond)
	return nil
}

func (game) Draw(*ebiten.Image)         {}
func (game) Layout(int, int) (int, int) { return 64, 64 }

func main() {
	l, err := loader.Open(loader.Config{IndexURL: "live.json", CacheDir: "game", PublicKeys: os.Args[1:]})
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	ctx := context.Background()
	log.Print(l.Bytes(ctx, "text"))
	log.Print(loader.Load(l.NewScope(), "settings", loader.DecodeFunc(io.ReadAll)).Get())
	log.Print(l.Prefetch(loader.Everything()).Wait(ctx))
	log.Fatal(ebiten.RunGame(game{l}))
}
