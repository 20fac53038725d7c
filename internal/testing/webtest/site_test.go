//go:build !js

package webtest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/wasmdata"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

// scratch holds what is built once for all the tests.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "webtest"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

type browserTest struct {
	name string
	run  func(*testing.T, *browser.Browser)
}

// inOneChromium runs tests that share a browser. Each has an origin, and so storage, of its own.
func inOneChromium(t *testing.T, o browser.Options, tests []browserTest) {
	b := browser.Start(t, o)
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { test.run(t, b) })
	}
}

// buildPage makes a folder with a page that runs what a go command builds.
func buildPage(dir, verb string, args ...string) error {
	if err := os.CopyFS(dir, os.DirFS("testdata/page")); err != nil {
		return err
	}
	cmd := exec.Command("go", slices.Concat([]string{verb, "-trimpath", "-ldflags=-s -w", "-o", filepath.Join(dir, "main.wasm")}, args)...)
	cmd.Env = append(os.Environ(), "GOOS=js", "GOARCH=wasm")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	program, err := os.ReadFile(filepath.Join(dir, "main.wasm"))
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "main.wasm"), wasmdata.Compact(program), 0o666) // as satchel web does
	}
	if err != nil {
		return err
	}
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return err
	}
	glue, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(root)), "lib", "wasm", "wasm_exec.js"))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "wasm_exec.js"), glue, 0o666)
}

var testPage = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(scratch, "page")
	return dir, buildPage(dir, "test", "-c", "-vet=off", "-tags=satchel_small", ".")
})

// servePage serves this package's WebAssembly tests under /play/, at a new origin.
func servePage(t testing.TB) (url string, mux *http.ServeMux) {
	t.Helper()
	browser.Require(t)
	dir, err := testPage()
	sample.Must(t, err)
	mux = http.NewServeMux()
	mux.Handle("/play/", http.StripPrefix("/play", http.FileServer(http.Dir(dir))))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/play/", mux
}

// A site is a page, and a built release at another origin.
type site struct {
	*loadertest.Origin
	page, source, out string
	mux               *http.ServeMux
	files             sample.Files
	keys              map[string]seal.Secret
}

func someAssets() sample.Files {
	return sample.Files{
		"level/a": sample.Noise(1, 900), "level/b": sample.Text(2, 40_000), "level/empty": "",
		"level/big": sample.Noise(3, 3<<20), "level/long": sample.Text(4, 2<<20),
	}
}

func newSite(t *testing.T, files sample.Files) *site {
	t.Helper()
	s := &site{Origin: loadertest.NewOrigin(), source: t.TempDir(), out: t.TempDir(), files: sample.Files{}}
	t.Cleanup(s.Close)
	s.page, s.mux = servePage(t)
	s.SetCORS(true)
	s.ServeFS(os.DirFS(s.out))
	s.publish(t, files)
	return s
}

func (s *site) publish(t *testing.T, changed sample.Files) {
	t.Helper()
	for name, content := range changed {
		s.files[name] = content
	}
	sample.Write(t, s.source, changed)
	_, err := build.Run(t.Context(), build.Options{Source: s.source, Out: s.out, Rehash: true, BundleKeys: s.keys})
	sample.Must(t, err)
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// pathOf returns where the host has an incompressible concept.
func (s *site) pathOf(t *testing.T, concept string) string {
	t.Helper()
	for name, content := range sample.Read(t, s.out) {
		if content == s.files[concept] {
			return name
		}
	}
	t.Fatalf("%s is not in the release", concept)
	return ""
}

// A player is a tab with the game in it.
type player struct {
	*browser.Tab
	t testing.TB
}

func (s *site) visit(t *testing.T, b *browser.Browser) player {
	t.Helper()
	p := player{b.NewTab(t), t}
	p.load(s.page, s.URL("live.json"))
	return p
}

func (p player) load(page, index string) {
	p.t.Helper()
	p.Go(page + "?arg=game")
	p.Await("globalThis.obey")
	p.must(command{Do: "open", Index: index})
}

// begin starts a command, and returns a function that waits for its reply.
func (p player) begin(c command) func() reply {
	p.t.Helper()
	text, _ := json.Marshal(c)
	n := browser.Eval[int](p.Tab, fmt.Sprintf("(globalThis.asked ??= []).push(ask(%s))", text))
	return func() reply {
		p.t.Helper()
		return browser.Eval[reply](p.Tab, fmt.Sprintf("asked[%d]", n-1))
	}
}

func (p player) try(c command) reply {
	p.t.Helper()
	return p.begin(c)()
}

func (p player) must(c command) reply {
	p.t.Helper()
	r := p.try(c)
	if r.Err != "" {
		p.t.Fatalf("%+v: %s\n%s", c, r.Err, r.Warning)
	}
	return r
}

func (p player) reads(files sample.Files) {
	p.t.Helper()
	for concept, content := range files {
		if p.must(command{Do: "sum", Concept: concept}).Text != sum(content) {
			p.t.Errorf("%s has the wrong bytes", concept)
		}
	}
}

func (p player) fails(c command, kind string) {
	p.t.Helper()
	if r := p.try(c); !slices.Contains(r.Is, kind) {
		p.t.Errorf("%+v: error %q, want %s", c, r.Err, kind)
	}
}
