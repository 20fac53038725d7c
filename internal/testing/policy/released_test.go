package policy

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/bake"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/publish"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader/loadertest"
)

// firstRelease is the commit whose client is in players' hands.
const firstRelease = "3de713d"

// A releasedPlayer is the path of testdata/player, built against firstRelease.
type releasedPlayer string

func buildReleasedPlayer(t *testing.T) releasedPlayer {
	t.Helper()
	git := exec.Command(testenv.Program(t, "git"), "archive", "--format=zip", firstRelease)
	git.Dir = testenv.ModuleRoot()
	archive, err := git.Output()
	if err != nil {
		testenv.Missing(t, fmt.Errorf("this needs a clone with commit %s in its history: %w", firstRelease, err))
	}
	source, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, source))
	must(t, os.CopyFS(filepath.Join(dir, "player"), os.DirFS("testdata/player")))
	program := filepath.Join(dir, "player.exe")
	compile := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./player")
	compile.Dir = dir
	if out, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return releasedPlayer(program)
}

// wantContent runs the player, which must end with exactly that content at hand.
func (p releasedPlayer) wantContent(t *testing.T, content map[string]string, args ...string) {
	t.Helper()
	var want strings.Builder
	for _, name := range slices.Sorted(maps.Keys(content)) {
		fmt.Fprintf(&want, "%s %x\n", name, sha256.Sum256([]byte(content[name])))
	}
	if got, err := exec.Command(string(p), args...).CombinedOutput(); err != nil || string(got) != want.String() {
		t.Errorf("the released client ended with %v and\n%s\nwant\n%s", err, got, &want)
	}
}

// wantToFollowSaves runs the player with Config.Watch against a development server.
func (p releasedPlayer) wantToFollowSaves(t *testing.T) {
	source := sample.Tree(t, sample.Files{"watched": "first"})
	server, err := devserver.Start(t.Context(), devserver.Options{Source: source, State: t.TempDir()})
	must(t, err)
	web := httptest.NewServer(server)
	defer web.Close()
	defer server.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, string(p), "-watch", "-index", web.URL+devserver.HeadPath)
	out, err := cmd.StdoutPipe()
	must(t, errors.Join(err, cmd.Start()))
	lines := bufio.NewScanner(out)
	for _, content := range []string{"first", "second", "end"} {
		sample.Write(t, source, sample.Files{"watched": content})
		if !lines.Scan() || lines.Text() != content {
			t.Fatalf("the released client shows %q after a save of %q", lines.Text(), content)
		}
	}
	must(t, cmd.Wait())
}

// wantToSitOutARolloutAndAChangeOfKeys runs a player who has only the old key, while a
// release that two keys sign is rolled out.
func (p releasedPlayer) wantToSitOutARolloutAndAChangeOfKeys(t *testing.T) {
	to, newKey := destination.NewFolder(t.TempDir()), goldenSecondKey
	origin := loadertest.NewOrigin()
	defer origin.Close()
	origin.ServeFS(os.DirFS(to.String()))
	args := []string{"-index", origin.URL("live.json"), "-cache", t.TempDir(), "-key", release.FormatPublicKey(release.PublicKey(goldenKey))}
	o := publish.Options{To: to, Channel: "live", Signers: destination.Signers{goldenKey}}
	for edition := range 2 {
		out := t.TempDir()
		built, err := build.Run(t.Context(), build.Options{Source: goldenSource(t, edition), Out: out})
		must(t, err)
		_, err = publish.Publish(t.Context(), destination.NewFolder(out), built.Head, o)
		must(t, err)
		p.wantContent(t, goldenContent(0), args...)
		o.Percent, o.Signers = 99.999, destination.Signers{newKey, goldenKey}
	}
	finished, err := publish.SetRollout(t.Context(), publish.Everyone, o)
	must(t, err)
	must(t, finished.Head.Verify([]ed25519.PublicKey{release.PublicKey(newKey)}))
	p.wantContent(t, goldenContent(1), args...)
}

// wantLargeObjects has the player fetch and update objects that have chunks and deltas.
func (p releasedPlayer) wantLargeObjects(t *testing.T) {
	out, cacheDir := t.TempDir(), t.TempDir()
	origin := loadertest.NewOrigin()
	defer origin.Close()
	origin.ServeFS(os.DirFS(out))
	files := sample.Files{"video": sample.Noise(1, 2<<20), "archive": sample.Noise(2, 1<<20) + strings.Repeat("-", release.LargeSize)}
	for range 2 {
		_, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, files), Out: out})
		must(t, err)
		origin.ClearLog()
		p.wantContent(t, files, "-index", origin.URL("live.json"), "-cache", cacheDir)
		files["archive"] += "more"
	}
	if deltas, _ := filepath.Glob(filepath.Join(out, "objects/*/*.delta")); len(deltas) != 1 {
		t.Errorf("the release has the deltas %q", deltas)
	}
	if sent := origin.BodyBytes(loadertest.AnyPath); sent > 100_000 {
		t.Errorf("the update took %d bytes, so it came without its patch", sent)
	}
}

func TestTheReleasedClientReadsWhatIsBuiltToday(t *testing.T) {
	player, out, cacheDir := buildReleasedPlayer(t), t.TempDir(), t.TempDir()
	origin := loadertest.NewOrigin()
	defer origin.Close()
	origin.ServeFS(os.DirFS(out))
	key := release.FormatPublicKey(goldenKey.Public().(ed25519.PublicKey))

	for edition, wanted := range []string{"packs/", ".patch"} {
		_, err := build.Run(t.Context(), build.Options{Source: goldenSource(t, edition), Out: out, Key: goldenKey})
		must(t, err)
		origin.ClearLog()
		player.wantContent(t, goldenContent(edition), "-index", origin.URL("live.json"), "-cache", cacheDir, "-key", key)
		if requests := origin.Requests(loadertest.AnyPath); !slices.ContainsFunc(requests, func(r loadertest.Request) bool { return strings.Contains(r.Path, wanted) }) {
			t.Errorf("edition %d came without %q: %+v", edition, wanted, requests)
		}
	}

	baked := filepath.Join(t.TempDir(), "baked")
	_, err := bake.Run(t.Context(), bake.Options{Release: destination.NewFolder(out), Out: baked})
	must(t, err)
	player.wantContent(t, map[string]string{"menu/title": "title"}, "-baked", baked)
	player.wantToFollowSaves(t)
	player.wantLargeObjects(t)
	player.wantToTakeTurnsAtACache(t)
	player.wantToSitOutARolloutAndAChangeOfKeys(t)
	player.wantToReadPacksAndYearlyWindows(t)
}

// wantToReadPacksAndYearlyWindows gives the player a release of several packs, a gzip file,
// and a window whose first year is past and which is open all year round.
func (p releasedPlayer) wantToReadPacksAndYearlyWindows(t *testing.T) {
	content := map[string]string{"map.gz": "\x1f\x8b" + sample.Noise(0, 200_000), "title": "winter"}
	for i := range 100 {
		content[fmt.Sprint("small/", i)] = sample.Noise(i, 10_000)
	}
	source, out := sample.Tree(t, content), t.TempDir()
	sample.Write(t, source, sample.Files{"title": "plain", "title.winter": "winter", "satchel.toml": `asset = [{ files = "title.{season}" }]
		window = [{ variable = "season", value = "winter", from = 2020-01-01, until = 2021-01-01, yearly = true }]`})
	_, err := build.Run(t.Context(), build.Options{Source: source, Out: out})
	must(t, err)
	origin := loadertest.NewOrigin()
	defer origin.Close()
	origin.ServeFS(os.DirFS(out))
	p.wantContent(t, content, "-index", origin.URL("live.json"), "-cache", t.TempDir())
	if n := len(origin.Requests(loadertest.AnyPath)); n > 25 {
		t.Errorf("the released client made %d requests for %d files", n, len(content))
	}
}
