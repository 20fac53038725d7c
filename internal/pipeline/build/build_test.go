package build

import (
	"crypto/ed25519"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/audit"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// built is a finished build, checked to be whole.
type built struct {
	*Result
	*inspect.Index
	folder *destination.Folder
}

func run(t testing.TB, o Options) built {
	t.Helper()
	result, err := Run(t.Context(), o)
	sample.Must(t, err)
	folder := destination.NewFolder(o.Out)
	head, err := destination.ReadHead(t.Context(), folder, result.Head.Channel)
	sample.Must(t, err)
	report, err := audit.Run(t.Context(), folder, head.Channel, head, audit.Options{})
	sample.Must(t, err)
	sample.Must(t, report.Problems.Err())
	x, err := inspect.Open(t.Context(), folder, head.Indexes[destination.FindRange(head.Indexes, result.MinVersion)].Object)
	sample.Must(t, err)
	return built{result, x, folder}
}

func (b built) object(concept string) release.Object { return b.Concept(concept).Variants[0].Object }

func mixed(t testing.TB) Options {
	return Options{Out: t.TempDir(), Source: sample.Tree(t, sample.Files{
		"a/text": sample.Text(1, 3000), "a/twin": sample.Text(1, 3000), "a/noise": sample.Noise(1, 3000), "b/empty": "", "big": sample.Noise(2, 200_000),
	})}
}

func edit(t testing.TB, o Options, version int) {
	sample.Write(t, o.Source, sample.Files{"a/text": sample.Text(1, 3000) + fmt.Sprint(version)})
}

func TestBuildsAreReproducibleOnAnyNumberOfCores(t *testing.T) {
	first, second := mixed(t), mixed(t)
	run(t, first)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	run(t, second)
	a, b := sample.Read(t, first.Out), sample.Read(t, second.Out)
	a["live.json"] = b["live.json"]
	if !maps.Equal(a, b) {
		t.Error("two builds of one tree differ")
	}
}

func TestAnUnchangedTreeMakesNoRelease(t *testing.T) {
	o := mixed(t)
	o.Out = filepath.Join(o.Source, "a", "dist")
	run(t, o)
	edit(t, o, 1)
	run(t, o)
	before := sample.Read(t, o.Out)
	for _, o.Rehash = range []bool{false, true} {
		if b := run(t, o); b.Changed || b.Bytes != 0 || !maps.Equal(before, sample.Read(t, o.Out)) {
			t.Errorf("with Rehash %v: %+v", o.Rehash, b.Result)
		}
	}
	o.Out = o.Source
	_, err := Run(t.Context(), o)
	sample.WantError(t, err, "is the source folder itself")
}

func TestFoldersThatAreMixedUpAreRefused(t *testing.T) {
	o := mixed(t)
	run(t, o)
	before := sample.Read(t, o.Source)
	_, err := Run(t.Context(), Options{Source: o.Out, Out: o.Source})
	sample.WantError(t, err, "holds a built release")
	_, err = Run(t.Context(), Options{Source: o.Source, Out: filepath.Join(o.Source, "a")})
	sample.WantError(t, err, "which the output would hide")
	if !maps.Equal(before, sample.Read(t, o.Source)) {
		t.Error("the source changed")
	}
}

func TestAChangeToTheManifestAloneIsARelease(t *testing.T) {
	o := mixed(t)
	manifest := ""
	for _, line := range []string{
		"", "core = 'big'", "needs = { big = 'a' }", "default-language = 'de'", "bundle = [{ name = 'b' }, { name = 'a' }]",
		"asset = [{ files = 'big', when = { a = 'b' } }]", "window = [{ variable = 's', value = 'w' }]", "min-client-version = '2'",
	} {
		manifest += line + "\n"
		sample.Write(t, o.Source, sample.Files{"satchel.toml": manifest})
		if !run(t, o).Changed {
			t.Errorf("adding %s changed nothing", line)
		}
	}
}

func TestBadInputLeavesTheReleaseAlone(t *testing.T) {
	o := mixed(t)
	run(t, o)
	before := sample.Read(t, o.Out)
	sample.Write(t, o.Source, sample.Files{"new": "file", "satchel.toml": "core = 'nothing'"})
	_, err := Run(t.Context(), o)
	sample.WantError(t, err, "satchel.toml:1")
	_, err = Run(t.Context(), Options{Source: t.TempDir(), Out: o.Out})
	sample.WantError(t, err, "holds no assets")
	if !maps.Equal(before, sample.Read(t, o.Out)) {
		t.Error("the output changed")
	}
}

func TestEveryFileOfTheOutputIsRepaired(t *testing.T) {
	o := mixed(t)
	run(t, o)
	edit(t, o, 1)
	b := run(t, o)
	files, err := destination.Files(t.Context(), b.folder, b.Head.Indexes)
	sample.Must(t, err)
	paths := []string{"live.json", ".satchel/build/live.receipt", ".satchel/build/live.files", ".satchel/build/sources"}
	for _, f := range files {
		paths = append(paths, f.Path)
	}
	for _, path := range paths {
		if data, err := os.ReadFile(b.folder.Path(path)); err == nil && len(data) > 0 {
			data[0] ^= 1
			sample.Must(t, os.WriteFile(b.folder.Path(path), data, 0o666))
			run(t, o)
		}
		sample.Must(t, os.RemoveAll(b.folder.Path(path)))
		if next := run(t, o); next.Head.Sequence < b.Head.Sequence {
			t.Fatalf("without %s the sequence fell to %d", path, next.Head.Sequence)
		}
	}
}

func TestAHeadThatIsNotOursIsNeverReplaced(t *testing.T) {
	o := mixed(t)
	sample.Write(t, o.Out, sample.Files{"live.json": `[{"concept": "typed by hand"}]`})
	_, err := Run(t.Context(), o)
	sample.WantError(t, err, "will not be replaced")

	o = mixed(t)
	run(t, o)
	sample.Write(t, o.Out, sample.Files{"live.json": `{"format": 99}`})
	_, err = Run(t.Context(), o)
	sample.WantError(t, err, "update Satchel")
}

func TestSigningIsAReleaseAndCannotBeUndone(t *testing.T) {
	o := mixed(t)
	run(t, o)
	public, private, err := ed25519.GenerateKey(nil)
	sample.Must(t, err)
	o.Key = private
	if b := run(t, o); b.Head.Sequence != 2 || b.Head.Verify([]ed25519.PublicKey{public}) != nil || run(t, o).Changed {
		t.Errorf("got %+v", b.Head)
	}
	o.Key = nil
	before := sample.Read(t, o.Out)
	edit(t, o, 1)
	_, err = Run(t.Context(), o)
	sample.WantError(t, err, "add --sign")
	if !maps.Equal(before, sample.Read(t, o.Out)) {
		t.Error("the refused build left files")
	}
}

func TestOlderClientsKeepTheirRange(t *testing.T) {
	o := mixed(t)
	first := run(t, o)
	for i, c := range []struct{ flag, want string }{{"2.0", "2.0"}, {"", "2.0"}, {"v2", "v2"}, {"1.5", "1.5"}} {
		edit(t, o, i)
		o.MinClientVersion = c.flag
		b := run(t, o)
		oldest, _ := b.Head.IndexFor("1.0")
		own, _ := b.Head.IndexFor(c.want)
		if oldest.SHA256 != first.Object.SHA256 || own.SHA256 != b.Object.SHA256 || len(b.Head.Indexes) != 2+i/3 {
			t.Errorf("after building for %q the ranges are %+v", c.flag, b.Head.Indexes)
		}
	}
	o.MinClientVersion = "0"
	if b := run(t, o); b.Head.Indexes[0].SHA256 == first.Object.SHA256 || len(b.Head.Indexes) != 3 {
		t.Errorf("version 0 did not replace the oldest range: %+v", b.Head.Indexes)
	}
}

func TestAFreshMachineContinuesFromTheBase(t *testing.T) {
	o := mixed(t)
	run(t, o)
	edit(t, o, 1)
	o.MinClientVersion = "2"
	published := run(t, o)
	host, _ := serve(t, o.Out, 0)
	fresh := Options{Source: o.Source, Out: t.TempDir(), Base: &Base{host, published.Head}}
	if b := run(t, fresh); b.Changed || !reflect.DeepEqual(b.Head, published.Head) {
		t.Errorf("an unchanged tree gave %+v", b.Head)
	}
	edit(t, o, 2)
	fresh.Out = t.TempDir()
	got, want := run(t, fresh), run(t, o)
	if got.Head.Sequence != 3 || !reflect.DeepEqual(got.Head.Indexes, want.Head.Indexes) || len(got.object("a/text").Patches) != 2 {
		t.Errorf("got %+v, want what the first machine builds: %+v", got.Head, want.Head)
	}
}

func TestLargeFilesStreamInLittleMemory(t *testing.T) {
	testenv.Slow(t)
	const size = 128 << 20 // twice what the compressors themselves take
	o := Options{Out: t.TempDir(), Source: sample.Tree(t, sample.Files{"noise": sample.Noise(1, size)})}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b := run(t, o)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used >= size || b.object("noise").Compressed() {
		t.Errorf("allocated %d bytes for %+v", used, b.object("noise"))
	}
	o.Source = sample.Tree(t, sample.Files{"text": strings.Repeat(sample.Text(1, 1<<10), 9<<10)})
	b = run(t, o)
	if data, err := destination.ReadObject(t.Context(), b.folder, b.object("text")); err != nil || len(data) != 9<<20 || !b.object("text").Compressed() {
		t.Errorf("got %d bytes of %+v, %v", len(data), b.object("text"), err)
	}
}

func TestABaseThatAnswersWithAPageForAPrunedFileGivesNoPatch(t *testing.T) {
	o := mixed(t)
	published := run(t, o)
	const page = "<html>the game's page</html>"
	sample.Write(t, o.Out, sample.Files{published.object("a/text").File().Path: page, published.Packs[0].File().Path: page})
	sample.Write(t, o.Source, sample.Files{"a/twin": "gone"})
	edit(t, o, 1)
	b := run(t, Options{Source: o.Source, Out: t.TempDir(), Base: &Base{published.folder, published.Head}})
	if patches := b.object("a/text").Patches; len(patches) != 0 {
		t.Errorf("got %+v", patches)
	}
}
