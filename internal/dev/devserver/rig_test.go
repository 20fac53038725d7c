package devserver_test

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/testing/gameloop"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
)

// timeout bounds a wait that ends in milliseconds unless something is wrong.
const timeout = 30 * time.Second

var text = loader.DecodeFunc(func(r io.Reader) (string, error) {
	data, err := io.ReadAll(r)
	return string(data), err
})

// A rig is a source folder with a server that can be restarted at the same address.
type rig struct {
	*devserver.Server
	t       testing.TB
	options devserver.Options
	addr    string
	stop    func()
}

func newRig(t testing.TB, files sample.Files) *rig {
	return startRig(t, devserver.Options{Source: sample.Tree(t, files)})
}

func startRig(t testing.TB, o devserver.Options) *rig {
	o.State = t.TempDir()
	r := &rig{t: t, options: o, addr: reserveAddr(t)}
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

// newRigInBubble returns a rig that runs on synctest's clock: it polls, and has no address.
func newRigInBubble(t *testing.T, files sample.Files) *rig {
	o := devserver.Options{Source: sample.Tree(t, files), State: t.TempDir(), Poll: true}
	s, err := devserver.Start(t.Context(), o)
	sample.Must(t, err)
	t.Cleanup(func() { sample.Must(t, s.Close()) })
	return &rig{Server: s, t: t, options: o}
}

// reserveAddr returns an address that refuses connections until the test listens on it.
// A connection that stays open keeps the system from giving the port to another process.
func reserveAddr(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	sample.Must(t, err)
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	sample.Must(t, err)
	far, err := listener.Accept()
	sample.Must(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return listener.Addr().String()
}

func (r *rig) start() {
	listener, err := net.Listen("tcp", r.addr)
	sample.Must(r.t, err)
	r.Server, err = devserver.Start(r.t.Context(), r.options)
	sample.Must(r.t, err)
	web := &http.Server{Handler: r.Server, ReadHeaderTimeout: timeout}
	go func() { _ = web.Serve(listener) }()
	r.stop = func() {
		r.stop = func() {}
		_ = web.Close()
		sample.Must(r.t, r.Close())
	}
}

func (r *rig) url(path string) string { return "http://" + r.addr + path }

func (r *rig) path(name string) string {
	return filepath.Join(r.options.Source, filepath.FromSlash(name))
}

func (r *rig) save(name, content string) {
	sample.Write(r.t, r.options.Source, sample.Files{name: content})
}

func (r *rig) remove(name string) { sample.Must(r.t, os.RemoveAll(r.path(name))) }

// await returns the first edition that satisfies ok.
func (r *rig) await(what string, ok func(*devserver.Edition) bool) *devserver.Edition {
	r.t.Helper()
	for limit := time.After(timeout); ; {
		e := r.Edition()
		if ok(e) {
			return e
		}
		select {
		case <-e.Replaced():
		case <-limit:
			r.t.Fatalf("no edition with %s; problems: %v", what, e.Problems)
		}
	}
}

// awaitProblem waits for a problem that has all the parts.
func (r *rig) awaitProblem(parts ...string) *devserver.Edition {
	r.t.Helper()
	return r.await(strings.Join(parts, " and "), func(e *devserver.Edition) bool {
		for _, p := range e.Problems {
			found := true
			for _, part := range parts {
				found = found && strings.Contains(p.String(), part)
			}
			if found {
				return true
			}
		}
		return false
	})
}

type game struct {
	*loader.Loader
	t     testing.TB
	scope *loader.Scope
}

// play opens a loader that follows the server.
func (r *rig) play(c loader.Config) *game {
	c.IndexURL, c.Watch = r.url(devserver.HeadPath), true
	l, err := loader.Open(c)
	sample.Must(r.t, err)
	r.t.Cleanup(func() { _ = l.Close() })
	return &game{l, r.t, l.NewScope()}
}

// until runs the game loop until ok holds.
func (g *game) until(what string, ok func() bool) {
	g.t.Helper()
	gameloop.Until(g.t, g, what, ok)
}

// shows waits until a concept's handle has a value, and no error.
func (g *game) shows(concept, want string) {
	g.t.Helper()
	h := loader.Load(g.scope, concept, text)
	g.until("the expected "+concept, func() bool {
		got, _ := h.Get()
		return got == want && h.Err() == nil
	})
}

// catchUp waits until the game has an edition, or a later one.
func (g *game) catchUp(e *devserver.Edition) loader.IndexInfo {
	g.t.Helper()
	var info loader.IndexInfo
	g.until("the edition", func() bool {
		info, _ = g.Index()
		return info.Sequence >= e.Sequence
	})
	return info
}
