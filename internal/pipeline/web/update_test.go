package web_test

import (
	"bytes"
	"compress/gzip"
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

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/bytediff"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/web"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader/loadertest"
)

const printsVersion = "var version, edition string\nfunc init() { println(version, edition) }"

func mustBuild(t *testing.T, o web.Options) *web.Result {
	t.Helper()
	r, err := web.Build(t.Context(), o)
	sample.Must(t, err)
	return r
}

func unpack(t *testing.T, dir string, paths ...string) (all []byte) {
	t.Helper()
	for _, path := range paths {
		packed, err := os.ReadFile(filepath.Join(dir, path))
		sample.Must(t, err)
		r, err := gzip.NewReader(bytes.NewReader(packed))
		sample.Must(t, err)
		data, err := io.ReadAll(r)
		sample.Must(t, err)
		all = append(all, data...)
	}
	return all
}

func has(t *testing.T, dir, content string) bool {
	return slices.Contains(slices.Collect(maps.Values(sample.Read(t, dir))), content)
}

func TestACleanCheckoutGoesOnFromTheLiveSite(t *testing.T) {
	testenv.Slow(t)
	live := loadertest.NewOrigin()
	defer live.Close()
	o := web.Options{Package: newGame(t, printsVersion), Base: live.URL("index.html") + "?x=1#top", Keep: 3}
	var programs [][]byte
	var names, levels []string
	var r *web.Result
	for i, version := range []int{0, 1, 2, 3, 4, 4} { // the last changes only the content
		levels = append(levels, sample.Noise(i, 200_000))
		o.Out, o.LinkerFlags = t.TempDir(), "-X main.version="+strings.Repeat("v", 1+20*version)
		o.Content = contentOf(t, sample.Tree(t, sample.Files{"level": levels[i]}), t.TempDir())
		if r = mustBuild(t, o); r.NoBase != (i == 0) || len(r.Lost) > 0 || len(r.Patches) != min(version, 3) {
			t.Fatalf("build %d: %+v", i, r)
		}
		programs, names = append(programs, unpack(t, o.Out, r.Pieces...)), append(names, strings.TrimSuffix(r.Program, ".wasm"))
		live.ServeFS(os.DirFS(o.Out))
		for name := range sample.Read(t, o.Out) {
			if strings.HasSuffix(name, ".gz") && i%2 == 0 {
				live.Always(name, loadertest.Header("Content-Encoding", "gzip")) // as itch.io does
			}
		}
	}
	for i := 1; i <= 3; i++ {
		got, err := bytediff.Apply(programs[i], unpack(t, o.Out, names[4]+".from-"+names[i]+".gz"), len(programs[4]))
		if err != nil || !bytes.Equal(got, programs[4]) {
			t.Errorf("the patch from build %d gives another program: %v", i, err)
		}
	}
	for i, level := range levels {
		if got := has(t, o.Out, level); got != (i >= 3) {
			t.Errorf("the site has level %d: %t", i, got)
		}
	}

	o.Out, o.LinkerFlags = t.TempDir(), "-X main.version=5"
	live.Always(names[3]+".from-"+names[4]+".gz", loadertest.Flip(50))
	if r = mustBuild(t, o); len(r.Lost) != 1 || len(r.Patches) != 2 {
		t.Errorf("with one damaged file on the site: %+v", r)
	}
	live.Put("satchel-web.json", []byte(`{"programs": [{"name": "../game"}]}`))
	_, err := web.Build(t.Context(), o)
	sample.WantError(t, err, "satchel-web.json at "+strings.TrimSuffix(live.URL(""), "/"))
}

func TestASiteKeepsWhatGamesMayStillAskFor(t *testing.T) {
	testenv.Slow(t)
	level := func(n int) string { return sample.Noise(n, 200_000) }
	o := web.Options{Package: newGame(t, ""), Out: t.TempDir(), Keep: 2}
	update := func(channel string, n int) {
		built := t.TempDir()
		r, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, sample.Files{"level": level(n)}), Out: built, Channel: channel})
		sample.Must(t, err)
		if n == 0 {
			sample.Write(t, o.Package, sample.Files{
				"baked/" + release.BakedPath(r.Head.Indexes[0].SHA256): "the index",
				"baked.go": "package main\nimport \"embed\"\n//go:embed baked\nvar baked embed.FS\nfunc init() { baked.Open(\"x\") }",
			})
		}
		o.Content = &web.Content{Files: destination.NewFolder(built), Channel: channel}
		mustBuild(t, o)
	}
	for n := range 4 {
		update("live", n)
	}
	update("qa", 4)
	update("qa", 5)
	for n, why := range []string{"baked", "", "running", "live", "running on qa", "qa"} {
		if got := has(t, o.Out, level(n)); got != (why != "") {
			t.Errorf("the site has level %d (%s): %t", n, why, got)
		}
	}
}

func TestAGameKeepsItsIDAndSharesItWithNoOther(t *testing.T) {
	testenv.Slow(t)
	idOf := func(o web.Options) string {
		if o.Out == "" {
			o.Out = t.TempDir()
		}
		mustBuild(t, o)
		return regexp.MustCompile(`"id":"(.*?)"`).FindStringSubmatch(sample.Read(t, o.Out)["index.html"])[1]
	}
	mygame := func() string {
		return filepath.Join(sample.Tree(t, sample.Files{"mygame/go.mod": "module mygame\n", "mygame/main.go": "package main\nfunc main() {}\n"}), "mygame")
	}
	checkout := func(origin, tracked string) string {
		dir := mygame()
		for _, args := range [][]string{{"init", ".."}, {"remote", "add", "origin", origin}, {"add", tracked}} {
			sample.Must(t, exec.Command(testenv.Program(t, "git"), append([]string{"-C", dir}, args...)...).Run())
		}
		return dir
	}
	ours, out := mygame(), t.TempDir()
	first := mustBuild(t, web.Options{Package: ours, Out: out})
	if !first.LocalID || idOf(web.Options{Package: ours}) != first.ID || idOf(web.Options{Package: mygame(), Title: "Pong 2", Base: out}) != first.ID {
		t.Error("a build of the same folder, or an update, has another id")
	}
	const origin = "git@example.com:alice/mygame.git"
	cloned := mustBuild(t, web.Options{Package: checkout(origin, "."), Out: t.TempDir()})
	if cloned.LocalID || idOf(web.Options{Package: checkout("https://ci:token@example.com/alice/mygame", ".")}) != cloned.ID {
		t.Error("another clone has another id")
	}
	for what, o := range map[string]web.Options{
		"another author":     {Package: mygame()},
		"another title":      {Package: ours, Title: "Tennis"},
		"another repository": {Package: checkout("git@example.com:bob/mygame.git", ".")},
		"no tracked file":    {Package: checkout(origin, ":!.")},
	} {
		if id := idOf(o); id == first.ID || id == cloned.ID {
			t.Errorf("a game with %s has the same id", what)
		}
	}
	if id := idOf(web.Options{Package: newGame(t, ""), Out: out, ID: "beta"}); id != "beta" {
		t.Errorf("the id is %q", id)
	}
}

func TestTheLinkerFlagsOfGOFLAGSCount(t *testing.T) {
	testenv.Slow(t)
	o := web.Options{Package: newGame(t, printsVersion), Out: t.TempDir(), LinkerFlags: "-X main.edition=from-the-flag"}
	for _, flags := range []string{`-ldflags=-X=main.version=from-goflags`, `-trimpath '--ldflags=all=-X "main.version=from-goflags 2"'`} {
		t.Setenv("GOFLAGS", flags)
		program := unpack(t, o.Out, mustBuild(t, o).Pieces...)
		if !bytes.Contains(program, []byte("from-goflags")) || !bytes.Contains(program, []byte("from-the-flag")) {
			t.Errorf("with %s, the program lacks a value", flags)
		}
	}
}

func TestTheWholeFolderIsCounted(t *testing.T) {
	own := sample.Files{"trailer.mp4": string(make([]byte, 27e6))}
	for i := range 995 {
		own[fmt.Sprint("wiki/", i)] = "x"
	}
	out := sample.Tree(t, own)
	sample.Write(t, out, sample.Files{".git/HEAD": "not uploaded"})
	r := mustBuild(t, web.Options{Package: newGame(t, ""), Out: out})
	refusals := strings.Join(r.Refusals(), "\n")
	if want := len(own) + len(r.Pieces) + 5; r.Files != want || r.Largest != "trailer.mp4" {
		t.Errorf("%d files, want %d; the largest is %s", r.Files, want, r.Largest)
	}
	if !strings.Contains(refusals, "itch.io takes at most 1") || !strings.Contains(refusals, "Cloudflare Pages") || strings.Contains(refusals, "GitHub") {
		t.Error(refusals)
	}
}
