package policy

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/cli"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
)

// stored holds what the command and the loader of commit ad7056a wrote, from storedSource and
// satchel.toml. Every later version must open it as it is.
//
//   - site: release N of the channel live has edition N. The first is for clients from version 0,
//     and the others for those from 2.0. The fifth is rolled out to half of the players. The
//     channel qa had editions 2 and 3. goldenKey signed all of them.
//   - baked: release 4.
//   - cache: the player "ana" on both channels. On live, one process kept the bundle menu, confirmed
//     edition 3, streamed a part of the film, fetched edition 4 without activating it, and paused
//     the song's download. Another kept the bundle forest, and was killed. On qa, she kept menu,
//     confirmed edition 2 and rejected edition 3.
const stored = "testdata/format1-ad7056a"

const (
	streamedOffset = 1_500_000
	pausedAfter    = 100_000
)

func numberedLines(n int, tail string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintln(&text, "line", i, tail)
	}
	return text.String()
}

func storedSource(edition int) sample.Files {
	return sample.Files{
		"menu/title": fmt.Sprint("title ", edition), "menu/summer/title": "sun",
		"menu/shop.control": "dear", "menu/shop.cheap": "cheap",
		"text/en/hello": "hello", "text/de/hello": "hallo",
		"forest/map": "map", "forest/story": fmt.Sprint(numberedLines(7000, ""), "edition ", edition),
		"media/film": numberedLines(2200, strings.Repeat(".", 1000)), "media/song": sample.Noise(1, 140_000),
		"media/archive": fmt.Sprint(strings.Repeat(numberedLines(100, strings.Repeat("-", 1000)), 85), "part ", edition/5),
	}
}

// storedFiles returns those files of an edition.
func storedFiles(edition int, names ...string) map[string]string {
	source, files := storedSource(edition), map[string]string{}
	for _, name := range names {
		files[name] = source[name]
	}
	return files
}

// storedProfile is a German player in winter. The rollout chooses "bo" and not "di". The split
// gives "bo" the cheap shop.
func storedProfile(user string) loader.Profile {
	return loader.Profile{User: user, Language: "de", ClientVersion: "2.1", Time: time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC)}
}

func copyStored(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(stored)))
	return dir
}

// playStored opens a loader on a channel of the site in dir, and closes it after work.
func playStored(t *testing.T, dir, channel string, c loader.Config, work func(*loader.Loader, *folderHost)) {
	t.Helper()
	host := &folderHost{dir: dir}
	c.IndexURL, c.HTTPClient = "http://127.0.0.1:1/site/"+channel+".json", &http.Client{Transport: host}
	c.PublicKeys = []string{hex.EncodeToString(goldenKey.Public().(ed25519.PublicKey))}
	l, err := loader.Open(c)
	must(t, err)
	work(l, host)
	must(t, l.Close())
}

// ana returns the configuration with which the cache in dir was written, without a network.
func ana(dir string) loader.Config {
	return loader.Config{CacheDir: filepath.Join(dir, "cache"), Profile: storedProfile("ana"), Activation: loader.Manual, RequireConfirmation: true, Offline: true}
}

func (h *folderHost) wantRequest(t *testing.T, suffix string) {
	t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.ContainsFunc(h.paths, func(path string) bool { return strings.HasSuffix(path, suffix) }) {
		t.Errorf("no %s was asked for: %s", suffix, h.paths)
	}
}

func wantStreamedPart(t *testing.T, l *loader.Loader) {
	t.Helper()
	f, err := l.Open(t.Context(), "media/film", loader.Stream)
	must(t, err)
	part := make([]byte, 100)
	_, err = f.ReadAt(part, streamedOffset)
	must(t, errors.Join(err, f.Close()))
	if string(part) != storedSource(1)["media/film"][streamedOffset:][:len(part)] {
		t.Errorf("the part of the film is %q", part)
	}
}

func wantEveryPlayerToGetTheirVariant(t *testing.T, dir string, chosenEdition int) {
	t.Helper()
	old, summer := storedProfile("bo"), storedProfile("di")
	old.ClientVersion, old.Language, summer.Time = "1.9", "en", time.Date(2061, 7, 15, 0, 0, 0, 0, time.UTC)
	for _, player := range []struct {
		profile            loader.Profile
		title, shop, hello string
	}{
		{storedProfile("bo"), fmt.Sprint("title ", chosenEdition), "cheap", "hallo"},
		{old, "title 1", "cheap", "hello"},
		{summer, "sun", "dear", "hallo"},
	} {
		playStored(t, dir, "live", loader.Config{Profile: player.profile}, func(l *loader.Loader, _ *folderHost) {
			wantContent(t, l, map[string]string{"menu/title": player.title, "menu/shop": player.shop, "text/hello": player.hello})
		})
	}
}

func TestAStoredSiteGivesEveryPlayerWhatItDid(t *testing.T) {
	wantEveryPlayerToGetTheirVariant(t, stored, 5)
	playStored(t, stored, "live", loader.Config{Profile: storedProfile("di")}, func(l *loader.Loader, host *folderHost) {
		wantStreamedPart(t, l)
		host.wantRequest(t, "b7da653") // the film's chunk table
		wantContent(t, l, storedFiles(4, "menu/title", "forest/map", "forest/story", "media/film", "media/song", "media/archive"))
		must(t, errors.Join(l.SetProfile(storedProfile("bo")), l.Refresh(t.Context())))
		wantContent(t, l, storedFiles(5, "menu/title", "forest/story", "media/archive"))
		host.wantRequest(t, ".a986cd95.patch") // the story's
		host.wantRequest(t, ".delta")
	})
}

func TestAStoredBakedFolderStartsAGameAndIsUpdated(t *testing.T) {
	c := loader.Config{Baked: os.DirFS(filepath.Join(stored, "baked")), Profile: storedProfile("bo"), Offline: true}
	playStored(t, stored, "live", c, func(l *loader.Loader, _ *folderHost) {
		wantContent(t, l, storedFiles(4, "menu/title"))
		l.SetOffline(false)
		must(t, l.Refresh(t.Context()))
		wantContent(t, l, storedFiles(5, "menu/title", "forest/story"))
	})
}

func TestAStoredCacheHoldsWhatItsProcessesKeptAndItsPendingIndex(t *testing.T) {
	ctx, dir := t.Context(), copyStored(t)
	playStored(t, dir, "live", ana(dir), func(l *loader.Loader, _ *folderHost) {
		_, err := l.Collect(ctx)
		must(t, err)
		if kept, err := l.Kept(ctx); !slices.Equal(slices.Sorted(slices.Values(kept.Bundles)), []string{"forest", "menu"}) {
			t.Errorf("kept %+v, %v", kept, err)
		}
		wantContent(t, l, storedFiles(3, "menu/title", "forest/map", "forest/story"))
		wantContent(t, l, map[string]string{"text/hello": "hallo"})
		pending, _ := l.PendingIndex()
		if pending.Sequence != 4 {
			t.Fatalf("the pending index is %+v", pending)
		}
		must(t, l.Activate(pending.ID))
		wantContent(t, l, storedFiles(4, "menu/title", "forest/map", "forest/story"))
	})
}

func TestAStoredCacheHoldsItsUnfinishedDownloads(t *testing.T) {
	dir := copyStored(t)
	playStored(t, dir, "live", ana(dir), func(l *loader.Loader, _ *folderHost) {
		wantStreamedPart(t, l)
		l.SetOffline(false)
		must(t, l.Refresh(t.Context()))
		before, song := l.Stats().Bytes, storedFiles(3, "media/song")
		wantContent(t, l, song)
		if received := l.Stats().Bytes - before; received == 0 || received >= pausedAfter {
			t.Errorf("the song took %d bytes, of which %d were missing", received, len(song["media/song"])-pausedAfter)
		}
		if film, err := fs.ReadFile(l.StreamFS(), "media/film"); string(film) != storedSource(3)["media/film"] {
			t.Errorf("the film has %d bytes, %v", len(film), err)
		}
	})
}

func TestAStoredCacheHoldsItsVerdicts(t *testing.T) {
	dir := copyStored(t)
	for range 5 { // an index without a confirmation is set aside after three starts
		playStored(t, dir, "live", ana(dir), func(l *loader.Loader, _ *folderHost) {
			wantContent(t, l, storedFiles(3, "menu/title"))
		})
	}
	c := ana(dir)
	c.Offline, c.Activation = false, loader.Automatic
	playStored(t, dir, "qa", c, func(l *loader.Loader, _ *folderHost) {
		must(t, l.Refresh(t.Context())) // the host still has the rejected edition
		wantContent(t, l, storedFiles(2, "menu/title"))
	})
}

// satchel runs a verb of today's command.
func satchel(t *testing.T, verb string, args ...string) {
	t.Helper()
	for _, group := range cli.Groups() {
		for _, cmd := range group.Verbs {
			if cmd.Name() == verb {
				cmd.SetArgs(args)
				cmd.SetOut(t.Output())
				cmd.SetErr(t.Output())
				must(t, cmd.ExecuteContext(t.Context()))
				return
			}
		}
	}
	t.Fatalf("there is no verb %s", verb)
}

func TestTheCommandGoesOnFromAStoredSiteAndManifest(t *testing.T) {
	dir, files := copyStored(t), storedSource(6)
	site, dist, key := filepath.Join(dir, "site"), filepath.Join(dir, "dist"), filepath.Join(dir, "release.key")
	der, err := x509.MarshalPKCS8PrivateKey(goldenKey)
	must(t, errors.Join(err, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600)))
	manifest, err := os.ReadFile(filepath.Join(dir, "satchel.toml"))
	must(t, err)
	files["satchel.toml"] = string(manifest)

	satchel(t, "check", site)
	satchel(t, "rollout", site, "100", "--sign", key)
	satchel(t, "build", sample.Tree(t, files), "--out", dist, "--base", site)
	satchel(t, "publish", dist, site, "--sign", key)
	wantEveryPlayerToGetTheirVariant(t, dir, 6)

	satchel(t, "rollback", site, "--to", "2", "--sign", key)
	satchel(t, "prune", site, "--keep", "1", "--grace", "0s", "--yes")
	satchel(t, "check", site)
	wantEveryPlayerToGetTheirVariant(t, dir, 2)
}
