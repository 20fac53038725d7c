// Command level loads all the images and sounds of a release, once they are local. With the argument
// "embed" it decodes files that are in memory in one tick, as go:embed has them. With any other it
// uses Satchel's decoders.
package main

import (
	"bytes"
	"context"
	"image/png"
	"io"
	"io/fs"
	"log"
	"path"
	"syscall/js"
	"time"

	"github.com/hajimehoshi/ebiten/v2"
	"github.com/hajimehoshi/ebiten/v2/audio/vorbis"

	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
)

type game struct {
	loader  *loader.Loader
	scope   *loader.Scope
	tick    int
	names   []string
	files   map[string][]byte // for the way "embed"
	handles []loader.Handle[*ebiten.Image]
	images  []*ebiten.Image
	sounds  [][]byte
	shown   bool
}

const firstTick = 30 // the engine has warmed up

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func (g *game) Update() error {
	if g.tick++; g.tick == firstTick {
		js.Global().Call("loadingBegins")
		for _, name := range g.names {
			g.load(name)
		}
	}
	g.loader.Update(12 * time.Millisecond) // as on a loading screen
	return g.scope.Err()
}

func (g *game) load(name string) {
	file, embedded := g.files[name]
	switch isImage := path.Ext(name) == ".png"; {
	case embedded && isImage:
		g.images = append(g.images, ebiten.NewImageFromImage(must(png.Decode(bytes.NewReader(file)))))
	case embedded:
		stream := must(vorbis.DecodeF32(bytes.NewReader(file)))
		g.sounds = append(g.sounds, make([]byte, stream.Length()))
		must(io.ReadFull(stream, g.sounds[len(g.sounds)-1]))
	case isImage:
		g.handles = append(g.handles, loader.Load(g.scope, name, ebitenasset.Image))
	default:
		loader.Load(g.scope, name, ebitenasset.Sound)
	}
}

func (g *game) Draw(screen *ebiten.Image) {
	if g.tick < firstTick || g.shown || !g.scope.Ready() {
		return
	}
	for _, h := range g.handles {
		img, _ := h.Get()
		g.images = append(g.images, img)
	}
	for _, img := range g.images {
		screen.DrawImage(img, nil)
	}
	g.shown = true
	js.Global().Call("allShown")
}

func (*game) Layout(int, int) (int, int) { return 64, 64 }

func main() {
	ctx, args := context.Background(), js.Global().Get("args")
	l := must(loader.Open(loader.Config{IndexURL: "content/live.json", CacheDir: "game"}))
	g := &game{loader: l, scope: l.NewScope(), files: map[string][]byte{}}
	must(0, l.Prefetch(loader.Everything()).Wait(ctx))
	for _, name := range must(fs.Glob(l.FS(), "*")) {
		if g.names = append(g.names, name); args.Index(0).String() == "embed" {
			g.files[name] = must(l.Bytes(ctx, name))
		}
	}
	log.Fatal(ebiten.RunGame(g))
}
