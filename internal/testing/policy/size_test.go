package policy

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/web"
)

var forTheBrowser = []string{"GOOS=js", "GOARCH=wasm"}

// A size is that of a program, in MB.
type size struct{ raw, gzipped float64 }

func sizeOf(t *testing.T, path string) size {
	program, err := os.ReadFile(path)
	must(t, err)
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, _ = z.Write(program)
	must(t, z.Close())
	return size{float64(len(program)) / 1e6, float64(packed.Len()) / 1e6}
}

func builtByGo(t *testing.T, game string) size {
	path := filepath.Join(t.TempDir(), "game.wasm")
	goTool(t, forTheBrowser, "build", "-trimpath", "-ldflags=-s -w", "-o", path, "./internal/testing/policy/testdata/size/"+game)
	return sizeOf(t, path)
}

func builtBySatchelWeb(t *testing.T, game string) size {
	out := t.TempDir()
	r, err := web.Build(t.Context(), web.Options{Package: filepath.Join("testdata", "size", game), Out: out})
	must(t, err)
	return sizeOf(t, filepath.Join(out, r.Program))
}

// To see what keeps a function in the program, build it with -ldflags=-dumpdep.
func TestTheLoaderKeepsToItsSizeInABrowser(t *testing.T) {
	bare, plain, small := builtByGo(t, "bare"), builtByGo(t, "loader"), builtBySatchelWeb(t, "loader")
	t.Logf("MB, and gzipped: the bare game %.2f; with the loader %.2f; that by satchel web %.2f", bare, plain, small)
	if testing.Verbose() {
		t.Logf("the bare game by satchel web %.2f", builtBySatchelWeb(t, "bare"))
	}
	for what, c := range map[string]struct{ added, budget float64 }{
		"go build":             {plain.raw - bare.raw, 9.5},
		"satchel web":          {small.raw - bare.raw, 5},
		"satchel web, gzipped": {small.gzipped - bare.gzipped, 1.3},
	} {
		if c.added > c.budget {
			t.Errorf("%s: the loader adds %.2f MB, and its budget is %.1f", what, c.added, c.budget)
		}
	}
}

func TestTheSmallBuildCompilesWithoutNetHTTP(t *testing.T) {
	packages := goTool(t, forTheBrowser, "list", "-tags=satchel_small", "-deps", "-export", "./loader", "./loader/console")
	if slices.Contains(strings.Fields(packages), "net/http") {
		t.Error("a package that games link imports net/http; use internal/base/slimhttp")
	}
}
