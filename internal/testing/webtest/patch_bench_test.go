//go:build !js

package webtest

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/example/game/origin"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/web"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader/loadertest"
)

// editing returns an overlay for go build that adds some lines to a game, each
// at the start of another function or branch, spread evenly over its source.
func editing(b *testing.B, game string, lines int) (overlayFile string) {
	opening := regexp.MustCompile(`(?m)^(func |\t+if |\t+for ).* \{$`)
	isShader := func(line string) bool { return strings.HasPrefix(line, "func Fragment(") }
	sources, places := sample.Read(b, game), 0
	maps.DeleteFunc(sources, func(name, _ string) bool {
		return strings.Contains(name, "/") || strings.Contains(name, "_") || !strings.HasSuffix(name, ".go")
	})
	for _, text := range sources {
		places += len(opening.FindAllString(text, -1))
	}
	if places < lines {
		b.Fatalf("the game has only %d places for a line", places)
	}
	edited, replace, place := b.TempDir(), map[string]string{}, 0
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		sample.Write(b, edited, sample.Files{name: opening.ReplaceAllStringFunc(sources[name], func(line string) string {
			if place++; (place-1)*lines%places < lines && !isShader(line) {
				line += fmt.Sprintf("\nif traced > %d { println(\"step %[1]d\") }", place)
			}
			return line
		}) + map[string]string{"game.go": "var traced int\n"}[name]})
		replace[filepath.Join(game, name)] = filepath.Join(edited, name)
	}
	overlay, _ := json.Marshal(struct{ Replace map[string]string }{replace})
	return filepath.Join(sample.Tree(b, sample.Files{"overlay": string(overlay)}), "overlay")
}

// programFile joins a site's pieces in a new file.
func programFile(b *testing.B, site string, r *web.Result) string {
	files := sample.Read(b, site)
	var packed bytes.Buffer
	for _, piece := range r.Pieces {
		packed.WriteString(files[piece])
	}
	unpacked, err := gzip.NewReader(&packed)
	sample.Must(b, err)
	program, err := io.ReadAll(unpacked)
	sample.Must(b, err)
	return filepath.Join(sample.Tree(b, sample.Files{"game.wasm": string(program)}), "game.wasm")
}

// BenchmarkProgramUpdate counts all that a returning player of the example game downloads after a change
// of its code, from a host that compresses nothing and lets the browser cache nothing. The targets are 60 kB
// after one line and 300 kB after 100. The peers make only a patch, between the same two programs.
func BenchmarkProgramUpdate(b *testing.B) {
	chromium, release, oldSite := browser.Start(b, browser.Options{WebGL: true}), b.TempDir(), b.TempDir()
	sample.Must(b, origin.Build(b.Context(), release, origin.Summer))
	o := web.Options{
		Package: filepath.Join(testenv.ModuleRoot(), "example", "game"), Out: oldSite,
		Content: &web.Content{Files: destination.NewFolder(release), Channel: "live"},
	}
	r, err := web.Build(b.Context(), o)
	sample.Must(b, err)
	old := programFile(b, oldSite, r)
	for _, lines := range []int{1, 100} {
		b.Run(fmt.Sprint(lines, "-lines"), func(b *testing.B) {
			b.Setenv("GOFLAGS", os.Getenv("GOFLAGS")+" -overlay="+editing(b, o.Package, lines))
			o.Base, o.Out = oldSite, b.TempDir()
			r, err := web.Build(b.Context(), o)
			sample.Must(b, err)
			host := hostOf(b, oldSite)
			for b.Loop() {
				for _, site := range []string{oldSite, o.Out} {
					host.ServeFS(os.DirFS(site))
					host.ClearLog()
					tab := visitPage(b, chromium, host.URL("index.html"))
					tab.AwaitConsole("level 3 ready")
					tab.Await(isSavedAlone)
					tab.Close()
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(host.BodyBytes(loadertest.AnyPath))/1e3, "all-traffic-kB")
			b.ReportMetric(float64(r.Patches[0])/1e3, "patch-kB")
			b.ReportMetric(float64(r.Download)/1e3, "whole-kB")
			now, patch := programFile(b, o.Out, r), filepath.Join(b.TempDir(), "patch")
			for peer, args := range map[string][]string{
				"xdelta3": {"-9", "-f", "-s", old, now, patch},
				"zstd":    {"-19", "-f", "-q", "--patch-from", old, now, "-o", patch},
				"bsdiff":  {old, now, patch},
			} {
				sample.Must(b, exec.Command(testenv.Program(b, peer), args...).Run())
				info, err := os.Stat(patch)
				sample.Must(b, err)
				b.ReportMetric(float64(info.Size())/1e3, peer+"-kB")
			}
		})
	}
}
