//go:build !js

package ebitenasset_test

import (
	"bytes"
	"image"
	"image/color"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// guideCode returns the code before and after the nth diff of the page "From go:embed".
func guideCode(n int) (before, after string) {
	page := must(os.ReadFile(filepath.Join(testenv.ModuleRoot(), "docs", "guide", "from-go-embed.md")))
	diff := string(regexp.MustCompile("(?ms)^```diff\n(.*?)^```").FindAllSubmatch(page, -1)[n][1])
	without := func(sign string) string {
		return regexp.MustCompile(`(?m)^([`+sign+`].*\n|.)`).ReplaceAllString(diff, "")
	}
	return without("+"), without("-")
}

// compileGame returns the folder of a program, whose assets are built as the guide says.
func compileGame(t *testing.T, code string, assets sample.Files) (dir, program string) {
	dir = sample.Tree(t, sample.Files{"main.go": code})
	sample.Write(t, filepath.Join(dir, "assets"), assets)
	must(build.Run(t.Context(), build.Options{Source: filepath.Join(dir, "assets"), Out: filepath.Join(dir, "content")}))
	program = filepath.Join(dir, "game.exe")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, filepath.Join(dir, "main.go")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	sample.Must(t, os.RemoveAll(filepath.Join(dir, "assets")))
	return dir, program
}

func TestTheGuidesGameShowsItsPictureBeforeAndAfterTheChange(t *testing.T) {
	green := color.RGBA{0, 200, 0, 255}
	hero := encodePNG(copyInto(image.NewRGBA(image.Rect(0, 0, 640, 480)), image.NewUniform(green)))
	before, after := guideCode(0)
	for name, code := range map[string]string{"before": before, "after": after} {
		t.Run(name, func(t *testing.T) {
			display := testenv.DisplayFor(t)
			dir, program := compileGame(t, code, sample.Files{"hero.png": string(hero)})
			var output bytes.Buffer
			game, ended := display.Command(program), make(chan struct{})
			game.Dir, game.Stderr = dir, &output
			sample.Must(t, game.Start())
			go func() {
				defer close(ended)
				_ = game.Wait() // it is killed
			}()
			defer func() {
				_ = game.Process.Kill()
				<-ended
			}()
			// A display does not say when it has changed.
			for frames := time.Tick(30 * time.Millisecond); must(display.Screenshot()).RGBAAt(400, 300) != green; {
				select {
				case <-frames:
				case <-ended:
					t.Fatalf("the game ended: %s", &output)
				}
			}
		})
	}
}

// With go:embed, a game always has the assets that it was built with.
func TestTheGuidesGameStartsOnRebuiltAssets(t *testing.T) {
	display := testenv.DisplayFor(t)
	_, after := guideCode(0)
	code := strings.Replace(after, "ebiten.RunGame(", "printWidth(", 1) + "func printWidth(g *Game) error { print(g.hero.Bounds().Dx()); return nil }"
	dir, program := compileGame(t, code, sample.Files{"hero.png": sample.PNG(1, 1)})
	for _, width := range []int{10, 20, 30} {
		source := sample.Tree(t, sample.Files{"hero.png": sample.PNG(width, 1)})
		must(build.Run(t.Context(), build.Options{Source: source, Out: filepath.Join(dir, "content"), Rehash: true}))
		game := display.Command(program)
		game.Dir = dir
		if out, err := game.CombinedOutput(); string(out) != strconv.Itoa(width) {
			t.Errorf("for a picture of width %d, it printed %q: %v", width, out, err)
		}
	}
}

// The library is not among this module's requirements. The program has a field of the
// same type as the library's, and uses the file as a decoder of music does.
func TestTheGuidesFunctionForEbitengineResourceOpensAFileThatSeeks(t *testing.T) {
	testenv.Slow(t)
	_, after := guideCode(1)
	dir, program := compileGame(t, `package main

import (
	"io"
	"log"
	"os"

	"github.com/satchel/satchel/loader"
)

var resources struct{ OpenAssetFunc func(path string) io.ReadCloser }

func main() {
	l, err := loader.Open(loader.Config{IndexURL: "content/live.json", CacheDir: "cache"})
	if err != nil {
		log.Fatal(err)
	}
	assets := l.FS()
`+after+`
	file := resources.OpenAssetFunc("music/theme")
	io.Copy(os.Stdout, file)
	file.(io.Seeker).Seek(6, io.SeekStart)
	io.Copy(os.Stdout, file)
}`, sample.Files{"music/theme": "intro loop "})
	game := exec.Command(program)
	game.Dir = dir
	if out, err := game.CombinedOutput(); string(out) != "intro loop loop " {
		t.Errorf("it printed %q: %v", out, err)
	}
}
