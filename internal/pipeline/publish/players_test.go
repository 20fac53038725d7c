package publish

import (
	"crypto/ed25519"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/dev/localhost"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/bake"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

// traffic records what a player asks for and receives.
type traffic struct {
	mu    sync.Mutex
	paths []string
	bytes int
}

func (tr *traffic) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := http.DefaultTransport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	_, path, _ := strings.Cut(r.URL.Path, "/game/")
	tr.paths = append(tr.paths, path)
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.TeeReader(resp.Body, tr), resp.Body}
	return resp, nil
}

func (tr *traffic) Write(p []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.bytes += len(p)
	return len(p), nil
}

// wantOnly fails the test if the player asked for anything but the head and these.
func (tr *traffic) wantOnly(t *testing.T, who string, files []release.File) {
	t.Helper()
	t.Logf("%s: %d requests, %d bytes", who, len(tr.paths), tr.bytes)
	for _, path := range tr.paths {
		if path != "live.json" && !slices.ContainsFunc(files, func(f release.File) bool { return f.Path == path }) {
			t.Errorf("%s asked for %s", who, path)
		}
	}
}

// play runs a game that prefetches everything, and must then have the files.
func play(t *testing.T, c loader.Config, want sample.Files) *traffic {
	t.Helper()
	tr := new(traffic)
	c.HTTPClient = &http.Client{Transport: tr}
	l, err := loader.Open(c)
	sample.Must(t, err)
	defer func() { sample.Must(t, l.Close()) }()
	if !c.Offline {
		sample.Must(t, l.Refresh(t.Context()))
		sample.Must(t, l.Prefetch(loader.Everything()).Wait(t.Context()))
		l.SetOffline(true)
	}
	for concept, content := range want {
		if got, err := l.Bytes(t.Context(), concept); err != nil || string(got) != content {
			t.Fatalf("%s is %.20q, %v; want %.20q", concept, got, err, content)
		}
	}
	return tr
}

func TestTheCorpusGoesLiveOnS3IsUpdatedAndRollsBack(t *testing.T) {
	corpus := testenv.Corpus(t)
	server := testenv.S3For(t)
	bucket, err := open(t.Context(), "s3://"+server.Bucket+"/game")
	sample.Must(t, err)
	public, private, err := ed25519.GenerateKey(nil)
	sample.Must(t, err)
	o := Options{To: bucket, Channel: "live", Signers: destination.Signers{private}}
	location, err := destination.ParseLocation(server.URL("game"))
	sample.Must(t, err)
	cdn, err := location.Reader()
	sample.Must(t, err)
	// ship builds and publishes on a fresh machine.
	ship := func(files sample.Files, base *build.Base) *Result {
		out := t.TempDir()
		built, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, files), Out: out, Base: base})
		sample.Must(t, err)
		r, err := Publish(t.Context(), destination.NewFolder(out), built.Head, o)
		sample.Must(t, err)
		return r
	}
	newPlayer := func() loader.Config {
		return loader.Config{IndexURL: server.URL("game/live.json"), CacheDir: t.TempDir(), PublicKeys: []string{release.FormatPublicKey(public)}}
	}
	two, older := sample.Read(t, filepath.Join(corpus, "game")), sample.Read(t, filepath.Join(corpus, "older"))
	one := maps.Clone(two)
	maps.Copy(one, older)

	first, regular := ship(one, nil), newPlayer()
	play(t, regular, one).wantOnly(t, "the first player", first.Uploads)

	second := ship(two, &build.Base{Site: cdn, Head: whole(t, cdn, "live")})
	x, err := destination.ReadIndex(t.Context(), cdn, second.After[0].Object)
	sample.Must(t, err)
	changed := second.After[0].Files()
	for _, c := range x.Concepts {
		if _, ok := older[c.Name]; ok {
			changed = append(changed, (&release.Index{Concepts: []release.Concept{c}}).Files()...) // with the packs of its patches
		}
	}
	for _, f := range second.Uploads {
		if !slices.Contains(changed, f) && !strings.HasPrefix(f.Path, "packs/") {
			t.Errorf("%s was uploaded, and is not of a changed file", f.Path)
		}
	}
	update := play(t, regular, two)
	if update.wantOnly(t, "the update", changed); len(older) != 25 || update.bytes > 50_000 {
		t.Errorf("updating %d files took %d bytes", len(older), update.bytes)
	}
	play(t, newPlayer(), two).wantOnly(t, "a new player", append(x.Files(), second.After[0].File()))

	_, err = Rollback(t.Context(), 0, o)
	sample.Must(t, err)
	play(t, regular, one).wantOnly(t, "the rollback", first.After[0].Files())
}

func TestPlayersGetTheirSeasonArmAndVersionOverABadLink(t *testing.T) {
	testenv.Slow(t)
	files := sample.Files{
		"satchel.toml": `core = "title"
			asset = [{ files = "title.{season}" }, { files = "price.{shop}" }]
			window = [{ variable = "season", value = "winter", from = 2030-12-01, until = 2031-01-01 }]
			split = [{ variable = "shop", arms = { full = 0, cheap = 1 } }]`,
		"title": "plain", "title.winter": "snow", "price.full": "10", "price.cheap": "5", "level": sample.Text(1, 500_000),
	}
	o := build.Options{Source: sample.Tree(t, files), Out: t.TempDir()}
	_, err := build.Run(t.Context(), o)
	sample.Must(t, err)
	sample.Write(t, o.Source, sample.Files{"level": "for new code"})
	o.MinClientVersion = "2"
	_, err = build.Run(t.Context(), o)
	sample.Must(t, err)
	cdn := httptest.NewServer(localhost.New(os.DirFS(o.Out), localhost.Options{Drop: 0.2, Seed: 1}))
	defer cdn.Close()

	winter, summer := time.Date(2030, 12, 24, 0, 0, 0, 0, time.UTC), time.Date(2031, 7, 1, 0, 0, 0, 0, time.UTC)
	player := func(p loader.Profile) loader.Config {
		return loader.Config{IndexURL: cdn.URL + "/live.json", CacheDir: t.TempDir(), Profile: p, Attempts: 10}
	}
	play(t, player(loader.Profile{Time: summer, ClientVersion: "1.9"}), sample.Files{"title": "plain", "price": "10", "level": files["level"]})
	play(t, player(loader.Profile{Time: winter, User: "ana", ClientVersion: "2.1"}), sample.Files{"title": "snow", "price": "5", "level": "for new code"})

	baked, offline := t.TempDir(), player(loader.Profile{Time: winter})
	_, err = bake.Run(t.Context(), bake.Options{Release: destination.NewFolder(o.Out), Out: baked})
	sample.Must(t, err)
	offline.Baked, offline.Offline = os.DirFS(baked), true
	play(t, offline, sample.Files{"title": "snow"})
}
