package loader_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/pipeline/bake"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long a test waits for something that should take no time. It also bounds a whole
// test, which may build many releases under the race detector on a busy machine.
const patience = 5 * time.Minute

type files = map[string][]byte

// noise returns incompressible bytes.
func noise(seed uint64, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, seed))).Read(data)
	return data
}

// prose returns bytes that compress to about half.
func prose(seed uint64, n int) []byte { return fmt.Appendf(nil, "%x", noise(seed, n/2)) }

// A world is a host, a cache folder, and the configuration that joins them.
type world struct {
	*testing.T
	*loadertest.Origin
	ctx    context.Context
	config loader.Config

	out string // the build's folder
	key ed25519.PrivateKey
}

func newWorld(t *testing.T) *world { return newWorldAt(t, newOrigin(t)) }

func newOrigin(t *testing.T) *loadertest.Origin {
	origin := loadertest.NewOrigin()
	t.Cleanup(origin.Close)
	return origin
}

// withInstantHost runs a test on a fake clock, which stands still while a request is on its way.
// So however slow the machine is, the loader never gives up waiting and serves a stand-in.
// The test cannot use gates, Heal, Up or publish, whose channels belong to the real clock.
func withInstantHost(t *testing.T, test func(w *world)) {
	origin := newOrigin(t)
	synctest.Test(t, func(t *testing.T) {
		w := newWorldAt(t, origin)
		w.config.HTTPClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}} // an idle connection would stop the clock too
		test(w)
	})
}

func newWorldAt(t *testing.T, origin *loadertest.Origin) *world {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	w := &world{T: t, Origin: origin, ctx: ctx, out: t.TempDir()}
	t.Cleanup(cancel)
	w.ServeFS(os.DirFS(w.out))
	w.config = loader.Config{
		IndexURL: w.URL("live.json"), CacheDir: t.TempDir(),
		Profile: loader.Profile{Language: "en", Quality: "high", Platform: "linux"},
	}
	return w
}

func (w *world) setIndex(text string) { w.Put("live.json", []byte(text)) }

// putPlain publishes files under a plain index. A concept's bundle is its first folder.
func (w *world) putPlain(content files, hashed bool) {
	entries := []map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(content)) {
		sum := sha256.Sum256(content[name])
		entry := map[string]string{"concept": name, "concrete-asset": pathOf(content[name])}
		if bundle, _, ok := strings.Cut(name, "/"); ok {
			entry["bundle"] = bundle
		}
		if hashed {
			entry["size"], entry["sha256"] = fmt.Sprint(len(content[name])), fmt.Sprintf("%x", sum)
		}
		w.Put(pathOf(content[name]), content[name])
		entries = append(entries, entry)
	}
	text, err := json.Marshal(entries)
	w.must(err)
	w.setIndex(string(text))
}

// pathOf returns where putPlain puts some content.
func pathOf(data []byte) string { return fmt.Sprintf("/files/%.8x.bin", sha256.Sum256(data)) }

// publish builds files into the world's release.
func (w *world) publish(content files, edit ...func(*build.Options)) {
	w.Helper()
	o := build.Options{Source: w.TempDir(), Out: w.out, Key: w.key}
	for name, data := range content {
		path := filepath.Join(o.Source, filepath.FromSlash(name))
		w.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644)))
	}
	for _, f := range edit {
		f(&o)
	}
	_, err := build.Run(w.ctx, o)
	w.must(err)
}

func (w *world) bake(pin bool) fs.FS {
	w.Helper()
	dir := w.TempDir()
	_, err := bake.Run(w.ctx, bake.Options{Release: destination.NewFolder(w.out), Out: dir, Profile: w.config.Profile, Pin: pin})
	w.must(err)
	return os.DirFS(dir)
}

func (w *world) head() []byte {
	data, err := os.ReadFile(filepath.Join(w.out, "live.json"))
	w.must(err)
	return data
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// start opens a loader, which closes with the test.
func (w *world) start() *loader.Loader {
	w.Helper()
	l, err := loader.Open(w.config)
	w.must(err)
	w.Cleanup(func() { _ = l.Close() })
	return l
}

// open is start, and then waits for the first refresh to succeed.
func (w *world) open() *loader.Loader {
	w.Helper()
	l := w.start()
	w.must(probe.Of(l).AwaitRefresh(w.ctx))
	return l
}

func (w *world) want(l *loader.Loader, concept string, want []byte, options ...loader.Option) {
	w.Helper()
	got, err := l.Bytes(w.ctx, concept, options...)
	if err != nil || !bytes.Equal(got, want) {
		w.Fatalf("%s: got %d bytes %.20q, %v; want %d bytes %.20q", concept, len(got), got, err, len(want), want)
	}
}

func (w *world) wantAll(l *loader.Loader, content files) {
	w.Helper()
	for name, data := range content {
		if name != "satchel.toml" {
			w.want(l, name, data)
		}
	}
}

func (w *world) wantErr(l *loader.Loader, concept string, want error) error {
	w.Helper()
	got, err := l.Bytes(w.ctx, concept)
	if !errors.Is(err, want) || got != nil {
		w.Fatalf("%s: got %d bytes, %v; want the error %q", concept, len(got), err, want)
	}
	return err
}

func (w *world) cached(l *loader.Loader, c loader.Content) bool {
	w.Helper()
	cached, err := l.Cached(w.ctx, c)
	w.must(err)
	return cached
}

// paths lists the requests whose paths start with prefix.
func (w *world) paths(prefix string) (paths []string) {
	for _, r := range w.Requests(loadertest.AnyPath) {
		if r.Method == http.MethodGet && strings.HasPrefix(r.Path, prefix) {
			paths = append(paths, r.Path)
		}
	}
	return paths
}

func (w *world) await(ch <-chan struct{}, what string) {
	w.Helper()
	select {
	case <-ch:
	case <-w.ctx.Done():
		w.Fatalf("timed out waiting until %s", what)
	}
}

// until polls, as a game does, for what has no channel.
func (w *world) until(what string, holds func() bool) {
	w.Helper()
	for !holds() {
		if w.ctx.Err() != nil {
			w.Fatalf("timed out waiting until %s", what)
		}
		time.Sleep(time.Millisecond)
	}
}

// play runs a game loop until a condition holds.
func (w *world) play(l *loader.Loader, what string, holds func() bool) {
	w.Helper()
	w.until(what, func() bool {
		l.Update(time.Millisecond)
		return holds()
	})
}

type outcome struct {
	data []byte
	err  error
}

func inBackground(ctx context.Context, l *loader.Loader, concept string, options ...loader.Option) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		data, err := l.Bytes(ctx, concept, options...)
		done <- outcome{data, err}
	}()
	return done
}

// countQueued returns a function that tells how many requests have gone to the queue.
func countQueued(l *loader.Loader) func() int {
	events := make(chan struct{}, 1<<16)
	probe.Of(l).Observe(func(e probe.Event) {
		if e.Stage == probe.Queued {
			events <- struct{}{}
		}
	})
	return func() int { return len(events) }
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func equalLists(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %q", err, want)
	}
}

func mentions(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one that says %q", err, want)
	}
}

var text = loader.DecodeFunc(func(r io.Reader) (string, error) {
	data, err := io.ReadAll(r)
	if string(data) == "broken" {
		return "", errors.New("not a text")
	}
	return string(data), err
})

func value[T any](h loader.Handle[T]) T {
	v, _ := h.Get()
	return v
}

// eachKind runs a test against the kinds of index whose files never change.
func eachKind(t *testing.T, test func(w *world, publish func(files))) {
	for _, kind := range []string{"hashless", "hashed", "built"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			test(w, func(content files) {
				if kind == "built" {
					w.publish(content)
				} else {
					w.putPlain(content, kind == "hashed")
				}
			})
		})
	}
}

// flipInCache damages every stored copy of a run of bytes.
func (w *world) flipInCache(marker []byte) {
	w.Helper()
	flipped := 0
	w.must(filepath.WalkDir(w.config.CacheDir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		for at := bytes.Index(data, marker); at >= 0 && err == nil; at = bytes.Index(data, marker) {
			data[at] ^= 1
			var f *os.File
			f, err = os.OpenFile(path, os.O_WRONLY, 0)
			if err == nil {
				_, err = f.WriteAt(data[at:at+1], int64(at))
				err = errors.Join(err, f.Close())
			}
			flipped++
		}
		return err
	}))
	if flipped == 0 {
		w.Fatal("the bytes to damage are not in the cache")
	}
}

// topOfQueue returns the concept that will be downloaded next.
func topOfQueue(l *loader.Loader) string {
	for _, d := range probe.Of(l).Downloads(100) {
		if !d.Running {
			return d.Concept
		}
	}
	return ""
}
