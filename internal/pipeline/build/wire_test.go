package build

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/codec"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/pipeline/scan"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func TestPatchesLeadStraightFromTheLastThreeVersions(t *testing.T) {
	o := mixed(t)
	var versions []release.Digest
	var b built
	for version := range 5 {
		edit(t, o, version)
		b = run(t, o)
		versions = slices.Insert(versions, 0, b.object("a/text").SHA256)
	}
	object := b.object("a/text")
	if len(object.Patches) != 3 || len(b.Object.Patches) == 0 {
		t.Fatalf("the object has %d patches, and the index %d", len(object.Patches), len(b.Object.Patches))
	}
	for i, p := range object.Patches {
		from, err := destination.ReadPatchSource(t.Context(), b.folder, p)
		sample.Must(t, err)
		patch, err := os.ReadFile(b.folder.Path(object.PatchFile(p).Path))
		sample.Must(t, err)
		if got, err := codec.Apply(from, patch); err != nil || release.Sum(got) != object.SHA256 || p.From != versions[i+1] {
			t.Errorf("patch %d is wrong: %v", i, err)
		}
	}
	sample.Write(t, o.Source, sample.Files{"a/noise": sample.Noise(9, 3000)})
	if b = run(t, o); !reflect.DeepEqual(b.object("a/text"), object) || b.object("a/noise").Patches != nil {
		t.Errorf("patches were lost, or made for unrelated content: %+v", b.Index.Concepts)
	}
}

func TestAFileThatChangesDuringABuildIsNotPublished(t *testing.T) {
	o := mixed(t)
	planner, err := scan.New(scan.Options{Source: o.Source, State: t.TempDir()})
	sample.Must(t, err)
	p, err := planner.Scan(t.Context())
	sample.Must(t, err)
	sample.Write(t, o.Source, sample.Files{"big": "other"})
	_, err = Write(t.Context(), p, o)
	sample.WantError(t, err, "big changed during the build")
	if files := sample.Read(t, o.Out); len(files) != 0 {
		t.Errorf("%d files were left", len(files))
	}
}

func TestPacksFollowBundlesAndKeepAProfileTogether(t *testing.T) {
	b := run(t, Options{Out: t.TempDir(), Source: sample.Tree(t, sample.Files{
		"satchel.toml": "asset = [{ files = 'z/{language}/*' }]\nbundle = [{ name = 'z' }, { name = 'b' }]",
		"a":            "loose.", "b/1": "b1.", "b/twin": "en1.", "b/empty": "", "b/large": sample.Noise(1, maxMemberSize+1),
		"z/de/1": "de1.", "z/de/2": "de2.", "z/en/1": "en1.", "z/en/2": "en2.",
	})})
	data, err := os.ReadFile(b.folder.Path(b.Packs[0].File().Path))
	if want := "de1.de2.en1.en2.b1.loose."; err != nil || string(data) != want || len(b.Packs) != 1 {
		t.Errorf("got %q, %v; want %q", data, err, want)
	}
	if lone := run(t, Options{Out: t.TempDir(), Source: sample.Tree(t, sample.Files{"a": "x"})}); len(lone.Packs) != 0 {
		t.Error("one object got a pack")
	}
}

func TestPlatformsShareNoPack(t *testing.T) {
	b := run(t, Options{Out: t.TempDir(), Source: sample.Tree(t, sample.Files{
		"satchel.toml": "asset = [{ files = 'k/{platform}/*' }]",
		"a":            "a.", "k/web/1": "w1.", "k/web/2": "w2.", "k/linux/1": "l1.", "k/linux/2": "l2.", "z": "z.",
	})})
	var got []string
	for _, p := range b.Packs {
		data, err := os.ReadFile(b.folder.Path(p.File().Path))
		sample.Must(t, err)
		got = append(got, string(data))
	}
	if want := []string{"a.z.", "l1.l2.", "w1.w2."}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAfterManyUpdatesPacksAreThoseOfAFreshBuild(t *testing.T) {
	o, dice := mixed(t), rand.New(rand.NewPCG(1, 1))
	var last built
	for version := range 12 {
		sample.Write(t, o.Source, sample.Files{fmt.Sprint("c/", dice.IntN(5)): sample.Text(1, 2000+version)})
		sample.Must(t, os.RemoveAll(filepath.Join(o.Source, "c", fmt.Sprint(dice.IntN(9)))))
		last = run(t, o)
	}
	if fresh := run(t, Options{Source: o.Source, Out: t.TempDir()}); !reflect.DeepEqual(last.Packs, fresh.Packs) {
		t.Errorf("got %v, want %v", last.Packs, fresh.Packs)
	}
}

func TestASmallChangeSeldomTouchesMoreThanOnePack(t *testing.T) {
	dice, x := rand.New(rand.NewPCG(1, 1)), new(release.Index)
	object := func() []release.Variant {
		return []release.Variant{{Object: release.Object{SHA256: release.Sum(fmt.Append(nil, dice.Uint64())), Size: 1 + dice.Int64N(20_000)}}}
	}
	for i := range 3000 {
		x.Concepts = append(x.Concepts, release.Concept{Name: fmt.Sprintf("%05d", i), Variants: object()})
	}
	seen := map[release.Digest]bool{}
	rewritten := func() (n int) {
		for _, members := range layOut(x) {
			var objects []*release.Object
			var size int64
			for _, m := range members {
				objects, size = append(objects, m.object), size+m.object.Size
			}
			if limit := packLimit(31e6); size < limit/4 || size > limit {
				t.Fatalf("a pack has %d bytes", size)
			}
			if key := contentKey(objects); !seen[key] {
				seen[key], n = true, n+1
			}
		}
		return n
	}
	rewritten()
	const changes = 100
	total := 0
	for change := range changes {
		if i := dice.IntN(len(x.Concepts)); change%2 == 0 {
			x.Concepts[i].Variants = object()
		} else {
			x.Concepts = slices.Insert(x.Concepts, i+1, release.Concept{Name: x.Concepts[i].Name + "a", Variants: object()})
		}
		total += rewritten()
	}
	if total > changes*12/10 {
		t.Errorf("%d changes rewrote %d packs", changes, total)
	}
}

func TestAnyMixOfSizesIsPackedWithinTheLimit(t *testing.T) {
	dice := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		run := make([]member, 1+dice.IntN(30))
		for i := range run {
			run[i] = member{number: i, nameHash: dice.Uint64(), object: &release.Object{Size: maxMemberSize >> dice.IntN(8)}}
		}
		packs := cut(run, maxMemberSize, nil)
		if !slices.Equal(slices.Concat(packs...), run) || slices.ContainsFunc(packs, func(p []member) bool { return storedSize(p) > maxMemberSize }) {
			t.Fatalf("%v became %v", run, packs)
		}
	}
}

// Some hosts serve a file that starts like gzip with Content-Encoding: gzip.
func TestNoFileOfAReleaseLooksLikeGzip(t *testing.T) {
	const magic = "\x1f\x8b"
	o := Options{Out: t.TempDir(), Source: sample.Tree(t, sample.Files{
		"a.gz": magic + sample.Noise(1, 100), "b": magic, "large.gz": magic + sample.Noise(2, codec.MaxInMemory),
	})}
	check := func(b built) {
		t.Helper()
		for _, f := range b.Index.Files() {
			if data, err := os.ReadFile(b.folder.Path(f.Path)); err != nil || strings.HasPrefix(string(data), magic) {
				t.Errorf("%s looks like gzip: %v", f.Path, err)
			}
		}
	}
	first := run(t, o)
	check(first)

	// An earlier version published such an object as it was.
	object := first.Index.Concepts[0].Variants[0].Object
	object.Zstd = release.Encoded{}
	sample.Write(t, o.Out, sample.Files{object.File().Path: magic + sample.Noise(1, 100)})
	again := &task{object: object, source: filepath.Join(o.Source, "a.gz"), published: true}
	sample.Must(t, (&writer{out: newOutput(first.folder, o)}).store(t.Context(), again))
	if !again.object.Compressed() {
		t.Error("the published object stayed as it was")
	}
}

func TestUpdatingTheCorpusCostsUnder50000Bytes(t *testing.T) {
	corpus := testenv.Corpus(t)
	o := Options{Source: sample.Tree(t, sample.Read(t, filepath.Join(corpus, "game"))), Out: t.TempDir()}
	sample.Write(t, o.Source, sample.Read(t, filepath.Join(corpus, "older")))
	first := run(t, o)
	o.Source = filepath.Join(corpus, "game")
	report, err := inspect.Compare(t.Context(), first.Index, run(t, o).Index, index.Profile{})
	sample.Must(t, err)
	head, err := os.Stat(first.folder.Path("live.json"))
	sample.Must(t, err)
	t.Logf("update: %d bytes; fresh: %d bytes", report.Update.Bytes+head.Size(), report.Fresh.Bytes)
	if len(report.Changes) != 25 || report.Update.Bytes+head.Size() > 50_000 {
		t.Errorf("%d changes cost %+v", len(report.Changes), report.Update)
	}
}
