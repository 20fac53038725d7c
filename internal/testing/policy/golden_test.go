package policy

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
)

// golden holds a signed release with two editions, a bake of the first, and a cache that
// has the first and a plain index. Every later version must open them as they are.
const golden = "testdata/format1"

var goldenKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func goldenContent(edition int) map[string]string {
	var story strings.Builder
	for i := range 9000 { // above the size that the cache holds inline
		fmt.Fprintln(&story, "line", i)
	}
	return map[string]string{
		"menu/title": "title", "text/hello": "hallo", "level/map": "map", "level/tiles": "tiles",
		"level/story": fmt.Sprint(story.String(), "edition ", edition),
	}
}

// A folderHost answers from a folder, under whatever address, and notes the paths.
type folderHost struct {
	dir   string
	mu    sync.Mutex
	paths []string
}

func (h *folderHost) RoundTrip(r *http.Request) (*http.Response, error) {
	h.mu.Lock()
	h.paths = append(h.paths, r.URL.Path)
	h.mu.Unlock()
	return http.NewFileTransport(http.Dir(h.dir)).RoundTrip(r)
}

// A cache knows its indexes by their URLs, so these never change. Nothing connects to them.
const (
	releaseURL = "http://127.0.0.1:1/release/live.json"
	plainURL   = "http://127.0.0.1:1/plain/plain.json"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// play opens a loader on the golden folder's host, and closes it after work.
func play(t *testing.T, c loader.Config, work func(*loader.Loader, *folderHost)) {
	t.Helper()
	host := &folderHost{dir: golden}
	c.HTTPClient, c.Profile.Language = &http.Client{Transport: host}, "de"
	if c.IndexURL == releaseURL {
		c.PublicKeys = []string{release.FormatPublicKey(goldenKey.Public().(ed25519.PublicKey))}
	}
	l, err := loader.Open(c)
	must(t, err)
	work(l, host)
	must(t, l.Close())
}

func wantContent(t *testing.T, l *loader.Loader, content map[string]string) {
	t.Helper()
	for name, want := range content {
		if got, err := l.Bytes(context.Background(), name); string(got) != want {
			t.Errorf("%s: got %.30q, %v", name, got, err)
		}
	}
}

func TestTheGoldenCacheAndReleaseOpenWhole(t *testing.T) {
	ctx, dir := context.Background(), t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(golden, "cache"))))
	play(t, loader.Config{IndexURL: plainURL, CacheDir: dir, Offline: true}, func(l *loader.Loader, _ *folderHost) {
		wantContent(t, l, map[string]string{"p": "plain"})
	})
	play(t, loader.Config{IndexURL: releaseURL, CacheDir: dir, Offline: true}, func(l *loader.Loader, host *folderHost) {
		freed, err := l.Collect(ctx)
		if kept, _ := l.Kept(ctx); !kept.All || freed != 0 || err != nil {
			t.Errorf("kept %+v; collection freed %d bytes, %v", kept, freed, err)
		}
		wantContent(t, l, goldenContent(1))
		l.SetOffline(false)
		must(t, l.Refresh(ctx))
		wantContent(t, l, goldenContent(2))
		if paths := strings.Join(host.paths, " "); strings.Count(paths, ".patch") != strings.Count(paths, "/objects/") {
			t.Errorf("the update took more than patches: %s", paths)
		}
	})
	play(t, loader.Config{IndexURL: releaseURL}, func(l *loader.Loader, host *folderHost) {
		must(t, l.Prefetch(loader.Bundles("level", "text")).Wait(ctx))
		wantContent(t, l, goldenContent(2))
		must(t, l.SetProfile(loader.Profile{Time: time.Date(2001, 12, 24, 0, 0, 0, 0, time.UTC)}))
		wantContent(t, l, map[string]string{"menu/title": "snow"})
		host.mu.Lock()
		defer host.mu.Unlock()
		if !strings.Contains(strings.Join(host.paths, " "), "/packs/") {
			t.Errorf("no pack was used: %s", host.paths)
		}
	})
	play(t, loader.Config{Baked: os.DirFS(filepath.Join(golden, "baked"))}, func(l *loader.Loader, _ *folderHost) {
		wantContent(t, l, map[string]string{"menu/title": "title"})
	})
}

func TestABuildContinuesFromTheGoldenRelease(t *testing.T) {
	ctx, out, source := context.Background(), t.TempDir(), t.TempDir()
	must(t, os.CopyFS(out, os.DirFS(filepath.Join(golden, "release"))))
	sample.Write(t, source, goldenContent(3))
	_, err := build.Run(ctx, build.Options{Source: source, Out: out, Key: goldenKey})
	must(t, err)
	folder := destination.NewFolder(out)
	channel, err := destination.ReadChannel(ctx, folder, "live")
	must(t, err)
	if history, err := destination.History(ctx, folder, channel); len(history) != 3 {
		t.Errorf("the history has %d records, %v", len(history), err)
	}
}
