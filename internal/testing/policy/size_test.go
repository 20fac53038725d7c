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
	"github.com/satchel/satchel/internal/testing/testenv"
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
	r, err := web.Build(t.Context(), web.Options{Package: filepath.Join("testdata", "size", game), Out: t.TempDir()})
	must(t, err)
	return size{float64(r.ProgramSize) / 1e6, float64(r.Download) / 1e6}
}

// Each figure is the difference between two games that were built in the same way. To see what
// keeps a function in the program, build it with -ldflags=-dumpdep.
func TestTheLoaderKeepsToItsSizeInABrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles Ebitengine for the browser")
	}
	for way, c := range map[string]struct {
		build  func(*testing.T, string) size
		budget size
	}{
		"go build":    {builtByGo, size{10.5, 2.3}},
		"satchel web": {builtBySatchelWeb, size{6.5, 1.48}},
	} {
		bare, game := c.build(t, "bare"), c.build(t, "loader")
		added := size{game.raw - bare.raw, game.gzipped - bare.gzipped}
		t.Logf("%s, in MB and gzipped: the bare game is %.3f, and the loader adds %.3f", way, bare, added)
		if added.raw > c.budget.raw || added.gzipped > c.budget.gzipped {
			t.Errorf("%s: the loader's budget is %.2f", way, c.budget)
		}
	}
}

func TestTheSmallBuildCompilesWithoutNetHTTP(t *testing.T) {
	testenv.Slow(t)
	packages := goTool(t, forTheBrowser, "list", "-tags=satchel_small", "-deps", "-export", "./loader", "./loader/console")
	if slices.Contains(strings.Fields(packages), "net/http") {
		t.Error("a package that games link imports net/http; use internal/base/slimhttp")
	}
}
