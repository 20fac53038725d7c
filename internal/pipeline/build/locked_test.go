package build

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/codec"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/testing/sample"
)

const lockedManifest = `
[[bundle]]
name = "free"
[[bundle]]
name = "paid"
include = ["zzz/**"]
locked = true
[[generate]]
files = "zzz/*.png"
scale = { low = 0.5 }
[needs]
"zzz/ending" = ["free/text", "zzz/noise"]
`

// withLock returns a game in which the name of everything locked has "zzz".
func withLock(t testing.TB) Options {
	return Options{Out: t.TempDir(), BundleKeys: map[string]seal.Secret{"paid": {1}}, Source: sample.Tree(t, sample.Files{
		"satchel.toml": lockedManifest, "free/text": sample.Text(1, 3000), "free/noise": sample.Noise(1, 3000),
		"zzz/ending": sample.Text(2, 3000), "zzz/noise": sample.Noise(2, 3000), "zzz/empty": "", "zzz/boss.png": sample.PNG(16, 16),
		"zzz/film": sample.Noise(3, release.MinChunkedSize+1),
	})}
}

func (b built) unlocked(t testing.TB, o Options) *inspect.Index {
	t.Helper()
	x, err := b.Unlocked(t.Context(), o.BundleKeys)
	sample.Must(t, err)
	return x
}

func TestTheOutputFolderShowsNothingOfALockedBundle(t *testing.T) {
	o := withLock(t)
	hidden := []string{"zzz"}
	for version := range 3 {
		sample.Write(t, o.Source, sample.Files{"zzz/ending": sample.Text(2, 3000) + fmt.Sprint(version)})
		x := run(t, o).unlocked(t, o)
		if ending := x.Concept("zzz/ending"); len(ending.Variants[0].Patches) != version || len(ending.Needs) != 2 || len(x.Concept("zzz/boss.png").Variants) != 2 {
			t.Errorf("version %d lacks a patch, a dependency or a tier: %+v", version, ending)
		}
		for _, c := range x.Concepts {
			for _, v := range c.Variants {
				if strings.HasPrefix(c.Name, "zzz") {
					hidden = append(hidden, v.SHA256.String()[:12], string(v.SHA256[:8]))
				}
				if v.HasChunks() {
					hidden = append(hidden, v.Chunks.SHA256.String()[:12], "SATCHNK1")
				}
			}
		}
	}
	hidden = append(hidden, "\x89PNG", sample.Text(2, 3000)[:50], sample.Noise(2, 16), sample.Noise(3, 16))
	sample.Must(t, filepath.WalkDir(o.Out, func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if r, err := codec.NewReader(bytes.NewReader(data)); err == nil {
			decoded, _ := io.ReadAll(r) // most files are not compressed
			data, _ = append(data, decoded...), r.Close()
		}
		for _, secret := range hidden {
			if bytes.Contains(data, []byte(secret)) || strings.Contains(path[len(o.Out):], secret) {
				t.Errorf("%s has %q", path, secret)
			}
		}
		return err
	}))
}

func TestLockingLeavesNoEarlierStateInTheOutputFolder(t *testing.T) {
	o := withLock(t)
	keys := o.BundleKeys
	o.BundleKeys = nil
	sample.Write(t, o.Source, sample.Files{"satchel.toml": strings.Replace(lockedManifest, "locked = true", "", 1)})
	run(t, o)
	generated := filepath.Join(o.Out, destination.StateFolder, "build", "generated")
	_, err := os.Stat(generated)
	sample.Must(t, err)
	o.BundleKeys = keys
	sample.Write(t, o.Source, sample.Files{"satchel.toml": lockedManifest})
	sample.WantError(t, run(t, o).Warnings, `5 concepts of locked bundle "paid" in the open`)
	if _, err := os.Stat(generated); err == nil {
		t.Error("the generated files are still there")
	}
}

func TestLockedBuildsAreReproducibleAndContinueFromABase(t *testing.T) {
	first, second := withLock(t), withLock(t)
	for version := range 3 {
		for _, o := range []Options{first, second} {
			sample.Write(t, o.Source, sample.Files{"zzz/ending": sample.Text(2, 3000) + fmt.Sprint(version)})
		}
		b, a := run(t, second), run(t, first)
		if !reflect.DeepEqual(a.Head.Indexes, b.Head.Indexes) {
			t.Fatalf("version %d differs between a folder that is kept and one that is new each time", version)
		}
		second.Base, second.Out = &Base{a.folder, a.Head}, t.TempDir()
	}
	if before := run(t, first); before.Changed || !reflect.DeepEqual(run(t, second).Head.Indexes, before.Head.Indexes) {
		t.Error("a build of the same source has made another release")
	}
}

func TestOpeningALockOrChangingAnOpenFileWritesOnlyThat(t *testing.T) {
	o := withLock(t)
	run(t, o)
	for _, change := range []sample.Files{{"free/text": "new"}, {"satchel.toml": strings.Replace(lockedManifest, "locked = true", "locked = true\nopen = true", 1)}} {
		sample.Write(t, o.Source, change)
		if b := run(t, o); !b.Changed || b.Bytes > 6000 {
			t.Errorf("%d bytes were written", b.Bytes)
		}
	}
	if run(t, o).unlocked(t, Options{}).Concept("zzz/film") == nil {
		t.Error("the bundle still needs its key")
	}
}

func TestALockedBundleIsNeverBuiltWithoutItsKey(t *testing.T) {
	for want, keys := range map[string]map[string]seal.Secret{
		"--key paid=FILE": nil, `a key for "free"`: {"paid": {1}, "free": {2}},
	} {
		o := withLock(t)
		o.BundleKeys = keys
		_, err := Run(t.Context(), o)
		sample.WantError(t, err, want)
		if left, _ := os.ReadDir(o.Out); len(left) > 0 {
			t.Errorf("the folder has %v", left)
		}
	}
}

func TestALockTakesEveryLanguageButOnlyItsOwnSeason(t *testing.T) {
	o := Options{Out: t.TempDir(), BundleKeys: map[string]seal.Secret{"paid": {1}}, Source: sample.Tree(t, sample.Files{
		"title": "summer", "secret/winter/title": "winter", "secret/en/ending": "the end", "de/ending": "das Ende", "satchel.toml": `
		asset = [
			{files = "secret/winter/*", concept = "*", when = {season = "winter"}},
			{files = "secret/en/*", concept = "*", when = {language = "en"}},
			{files = "de/*", concept = "*", when = {language = "de"}},
		]
		bundle = [{name = "paid", include = "secret/**", locked = true}]`,
	})}
	b := run(t, o)
	if len(b.Index.Concepts) != 1 || len(b.Concept("title").Variants) != 1 {
		t.Errorf("the public index has %+v", b.Index.Concepts)
	}
	if x := b.unlocked(t, o); len(x.Concept("title").Variants) != 2 || len(x.Concept("ending").Variants) != 2 {
		t.Errorf("the key gives %+v", x.Concepts)
	}
}

func TestADependencyMayNotLeadIntoAnotherLock(t *testing.T) {
	const manifest = "bundle = [{name = 'a', locked = true, include = %s}, {name = 'b', locked = true}]\nneeds = {'a/map' = 'b/tiles', world = 'a/map'}"
	files := sample.Files{"a/map": "1", "b/tiles": "2", "world": "3", "satchel.toml": fmt.Sprintf(manifest, "'a'")}
	o := Options{Out: t.TempDir(), BundleKeys: map[string]seal.Secret{"a": {1}, "b": {1}}, Source: sample.Tree(t, files)}
	_, err := Run(t.Context(), o)
	sample.WantError(t, err, "needs b/tiles", "include that in both")

	sample.Write(t, o.Source, sample.Files{"satchel.toml": fmt.Sprintf(manifest, "['a', 'b/tiles']")})
	b := run(t, o)
	sample.WantError(t, b.Warnings, "it needs a/map")
	maps.DeleteFunc(o.BundleKeys, func(name string, _ seal.Secret) bool { return name == "b" })
	if x := b.unlocked(t, o); b.Concept("world").Needs != nil || x.Concept("b/tiles") == nil || len(x.Concept("world").Needs) != 1 {
		t.Errorf("without a key %+v, and with one %+v", b.Index.Concepts, x.Concepts)
	}
}

func TestAnInventoryNamesNoPlatformOrVariable(t *testing.T) {
	b := run(t, Options{Out: t.TempDir(), BundleKeys: map[string]seal.Secret{"paid": {1}}, Source: sample.Tree(t, sample.Files{
		"paid/linux/zzz/a": "1", "satchel.toml": "asset = [{files = 'paid/{platform}/{hero}/*'}]\nbundle = [{name = 'paid', locked = true}]",
	})})
	v, err := b.Inventory(t.Context(), b.Locks[0])
	sample.Must(t, err)
	if text := fmt.Sprint(v.Variants); len(v.Variants) != 1 || regexp.MustCompile("linux|hero|zzz|paid").MatchString(text) {
		t.Errorf("it has %s", text)
	}
}
