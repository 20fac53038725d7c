//go:build !js

package ebitenasset_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// linked returns a browser game that uses those decoders. Even a stripped program holds the
// names of its functions.
func linked(t *testing.T, loads string) []byte {
	dir := sample.Tree(t, sample.Files{"main.go": `package main

import (
	"github.com/hajimehoshi/ebiten/v2"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
)

func main() {
	l, _ := loader.Open(loader.Config{})
	s := l.NewScope()
	` + loads + `
	ebiten.RunGame(nil)
}`})
	program := filepath.Join(dir, "game.wasm")
	cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-o", program, filepath.Join(dir, "main.go"))
	cmd.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return must(os.ReadFile(program))
}

func TestAGameThatLoadsOnlyImagesLinksNoFontOrSoundDecoder(t *testing.T) {
	testenv.Slow(t)
	const image = `loader.Load(s, "a", ebitenasset.Image);`
	only := linked(t, image)
	all := linked(t, image+`loader.Load(s, "b", ebitenasset.Font); loader.Load(s, "c", ebitenasset.Sound); loader.Load(s, "d", ebitenasset.Music)`)
	t.Logf("with Image alone %d bytes, and with Font, Sound and Music %d", len(only), len(all))
	if bytes.Contains(only, []byte("ebiten/v2/ebitenutil")) {
		t.Error("package ebitenutil is linked, and with it net/http")
	}
	for _, function := range []string{
		"typesetting/font.NewFont", "typesetting/harfbuzz.(*Buffer).Shape", "go-mp3.NewDecoder", "vorbis.(*Decoder).ReadHeader", "audio.(*Context).NewPlayerF32",
	} {
		if inOnly, inAll := bytes.Contains(only, []byte(function)), bytes.Contains(all, []byte(function)); inOnly || !inAll {
			t.Errorf("%s is linked with Image alone: %t; with all the decoders: %t", function, inOnly, inAll)
		}
	}
}
