//go:build !wasm

package console

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/satchel/satchel/internal/console/ctl"
	"github.com/satchel/satchel/internal/console/protocol"
	"github.com/satchel/satchel/internal/console/socket"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/gameloop"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// long is a time that only a broken test reaches.
const long = time.Minute

func TestMain(m *testing.M) {
	if dir := os.Getenv(gameVariable); dir != "" {
		runBenchmarkGame(dir)
		return
	}
	dir, err := os.MkdirTemp("", "s") // short, for the sockets' sake
	if err == nil {
		err = os.Setenv(socket.FolderVariable, dir)
	}
	if err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/Microsoft/go-winio.ioCompletionProcessor"),
		goleak.Cleanup(func(status int) {
			os.RemoveAll(dir)
			os.Exit(status)
		}))
}

var sources = map[string]string{
	"satchel.toml": `
[[asset]]
files = "text/{language}/*"
[[asset]]
files = "themes/{season}/*"
[[asset]]
files = "shop/{shop}/*"
[[window]]
variable = "season"
value = "winter"
from = 2090-12-01
until = 2091-01-07
[[split]]
variable = "shop"
arms = { control = 90, cheap = 10 }
[[bundle]]
name = "forest"
include = ["forest/**"]
`,
	"text/en/hello": "hello", "text/de/hello": "hallo!",
	"themes/title": "plain", "themes/winter/title": "snow",
	"shop/control/price": "10", "shop/cheap/price": "5",
	"forest/tree": "oak", "forest/rock": "granite",
}

// A game is a real loader on a built release, with a console.
type game struct {
	testing.TB
	*loader.Loader
	server   *Server
	origin   *loadertest.Origin
	src, out string
}

// newGame starts a game that does not call Update until it is told to play.
func newGame(t testing.TB, c Config, tune ...func(*Server)) *game {
	g := &game{TB: t, origin: loadertest.NewOrigin(), src: t.TempDir(), out: t.TempDir()}
	t.Cleanup(g.origin.Close)
	g.publish(sources)
	g.origin.ServeFS(os.DirFS(g.out))
	var err error
	g.Loader, err = loader.Open(loader.Config{IndexURL: g.origin.URL("live.json"), Profile: loader.Profile{Language: "en"}})
	check(t, err)
	t.Cleanup(func() { check(t, g.Close()) })
	check(t, g.Refresh(t.Context()))
	g.server, err = newServer(g.Loader, c)
	check(t, err)
	for _, f := range tune {
		f(g.server)
	}
	g.server.start()
	t.Cleanup(func() { check(t, g.server.Close()) })
	return g
}

func (g *game) publish(files map[string]string) {
	for name, text := range files {
		file := filepath.Join(g.src, name)
		check(g, os.MkdirAll(filepath.Dir(file), 0o755))
		check(g, os.WriteFile(file, []byte(text), 0o644))
	}
	_, err := build.Run(g.Context(), build.Options{Source: g.src, Out: g.out})
	check(g, err)
}

// play calls Update until the test ends.
func (g *game) play() { g.Cleanup(gameloop.Start(g)) }

// until calls Update until a condition holds.
func (g *game) until(what string, holds func() bool) {
	g.Helper()
	gameloop.Until(g, g, what, holds)
}

func (g *game) text(concept string) string {
	g.Helper()
	data, err := g.Bytes(g.Context(), concept)
	check(g, err)
	return string(data)
}

func (g *game) tools() int {
	g.server.conns.mu.Lock()
	defer g.server.conns.mu.Unlock()
	return len(g.server.conns.tools)
}

type client struct {
	testing.TB
	*ctl.Client
}

func (g *game) dial() client {
	g.Helper()
	c, err := ctl.Dial(g.Context(), g.server.Addr(), ctl.Options{Token: g.server.token, Patience: long})
	check(g, err)
	g.Cleanup(func() { c.Close() })
	return client{g.TB, c}
}

func request(line string) ctl.Request {
	words := strings.Fields(line)
	return ctl.Request{Name: words[0], Args: words[1:]}
}

func result[Result any](c client, line string) Result {
	c.Helper()
	r := request(line)
	value, err := ctl.Call[Result](c.Context(), c.Client, r.Name, r.Args...)
	check(c, err)
	return value
}

// run returns a command's result as text.
func (c client) run(line string) string {
	c.Helper()
	body, err := c.Do(c.Context(), request(line))
	check(c, err)
	return string(body)
}

func (c client) fails(line string, code protocol.Code, text string) {
	c.Helper()
	_, err := c.Do(c.Context(), request(line))
	wantFailure(c, err, code, text)
}

func (c client) push(line string, data []byte) error {
	r := request(line)
	r.In, r.InSize = bytes.NewReader(data), int64(len(data))
	_, err := c.Do(c.Context(), r)
	return err
}

func (c client) pull(line string) []byte {
	c.Helper()
	var data bytes.Buffer
	r := request(line)
	r.Out = &data
	_, err := c.Do(c.Context(), r)
	check(c, err)
	return data.Bytes()
}

func wantFailure(t testing.TB, err error, code protocol.Code, text string) {
	t.Helper()
	if e, ok := errors.AsType[*protocol.Error](err); !ok || e.Code != code || !strings.Contains(e.Message, text) {
		t.Fatalf("got %#v (%v), want a failure %q with %q", e, err, code, text)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// equal compares what the values print as.
func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		t.Fatalf("got  %s\nwant %s", g, w)
	}
}

var readText = loader.DecodeFunc(func(r io.Reader) (string, error) {
	data, err := io.ReadAll(r)
	return string(data), err
})

func shows[T comparable](h loader.Handle[T], want T) func() bool {
	return func() bool { got, _ := h.Get(); return got == want }
}

// plain returns the factory of a command that takes no arguments.
func plain(c Command) Factory {
	return Factory{New: func([]string) (Command, error) { return c, nil }}
}

func background(run func(context.Context) Answer) Factory { return plain(InBackground(run)) }

// taking returns the factory of a command that needs data, and answers with what read makes of it.
func taking(read func(io.Reader) (int64, error)) Factory {
	return background(func(context.Context) Answer {
		return NeedsData(func(_ context.Context, r io.Reader, _ int64) (Command, error) {
			n, err := read(r)
			return InBackground(func(context.Context) Answer { return Succeeded(n) }), err
		})
	})
}

func discard(r io.Reader) (int64, error) { return io.Copy(io.Discard, r) }

// zeros never ends.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }
