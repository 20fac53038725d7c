package policy

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/loader"
)

// goldenAdditions holds what format 1 has gained since golden was written. Its release has chunk
// tables, a delta and two signatures, and a rollout of edition 3. The baked folder is of edition
// 2, and says what it replaced. The cache has confirmed edition 1, streamed its film, and rejected
// edition 2. Every later version must open them as they are.
const goldenAdditions = "testdata/format1-additions"

var goldenSecondKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))

func goldenFilm(edition int) string {
	var film strings.Builder
	for i := range 9000 { // long enough to be cut into chunks
		fmt.Fprintln(&film, "frame", i, strings.Repeat(".", 120))
	}
	if edition == 3 { // long enough to get a delta
		film.WriteString(strings.Repeat("-", 8<<20))
	}
	return fmt.Sprint(film.String(), "edition ", edition)
}

// playAdditions is like play, for a game that holds only the second key.
func playAdditions(t *testing.T, c loader.Config, work func(*loader.Loader, *folderHost)) {
	t.Helper()
	host := &folderHost{dir: goldenAdditions}
	c.IndexURL, c.HTTPClient, c.Profile.User = releaseURL, &http.Client{Transport: host}, cmp.Or(c.Profile.User, "unchosen")
	c.PublicKeys = []string{release.FormatPublicKey(release.PublicKey(goldenSecondKey))}
	l, err := loader.Open(c)
	must(t, err)
	work(l, host)
	must(t, l.Close())
}

func wantStream(t *testing.T, l *loader.Loader, want string) {
	t.Helper()
	if got, err := fs.ReadFile(l.StreamFS(), "film"); string(got) != want {
		t.Errorf("the film has %d bytes, want %d; %v", len(got), len(want), err)
	}
}

func TestWhatFormatOneHasGainedOpensWhole(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(filepath.Join(goldenAdditions, "cache"))))
	playAdditions(t, loader.Config{CacheDir: dir, Offline: true}, func(l *loader.Loader, host *folderHost) {
		f, err := l.Open(ctx, "film", loader.Stream)
		must(t, err)
		part := make([]byte, 100)
		_, err = f.ReadAt(part, 600_000)
		must(t, errors.Join(err, f.Close()))
		if string(part) != goldenFilm(1)[600_000:][:100] {
			t.Errorf("the part that was streamed is %q", part)
		}

		l.SetOffline(false)
		must(t, l.Refresh(ctx)) // the host still gives this player the rejected edition
		wantContent(t, l, map[string]string{"title": "title 1"})
		wantStream(t, l, goldenFilm(1))

		must(t, errors.Join(l.SetProfile(loader.Profile{User: "chosen"}), l.Refresh(ctx)))
		wantContent(t, l, map[string]string{"title": "title 3", "film": goldenFilm(3)})
		host.mu.Lock()
		defer host.mu.Unlock()
		if !slices.ContainsFunc(host.paths, func(path string) bool { return strings.HasSuffix(path, ".delta") }) {
			t.Errorf("no delta was used: %s", host.paths)
		}
	})
	playAdditions(t, loader.Config{Baked: os.DirFS(filepath.Join(goldenAdditions, "baked"))}, func(l *loader.Loader, _ *folderHost) {
		must(t, l.Refresh(ctx))
		wantContent(t, l, map[string]string{"title": "title 2"})
		wantStream(t, l, goldenFilm(2))
	})
}
