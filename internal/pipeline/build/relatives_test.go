package build

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestAFileThatMovesAndChangesGetsAPatch(t *testing.T) {
	before := sample.Files{"neighbours/a.txt": sample.Text(100, 5000), "large.pak": sample.Noise(101, release.LargeSize+1)}
	for i := range 20 {
		before[fmt.Sprintf("old/%d/level.bin", i)] = sample.Noise(i, 5000)
	}
	origins := map[string]string{
		"new/7/level.bin": "old/7/level.bin", "renamed.bin": "old/12/level.bin", "neighbours/b.txt": "neighbours/a.txt", "huge.pak": "large.pak",
	}
	after := sample.Files{"neighbours/a.txt": before["neighbours/a.txt"], "unrelated.bin": sample.Noise(102, 5000)}
	for name, origin := range origins {
		after[name] = "new start" + before[origin][100:]
	}
	first := run(t, Options{Source: sample.Tree(t, before), Out: t.TempDir()})
	b := run(t, Options{Source: sample.Tree(t, after), Out: t.TempDir(), Base: &Base{first.folder, first.Head}})
	for name, origin := range origins {
		o := b.object(name)
		if ways := slices.Concat(o.Patches, o.Deltas); len(ways) != 1 || ways[0].From != first.object(origin).SHA256 || ways[0].Size > 500 {
			t.Errorf("%s has %+v", name, ways)
		}
	}
	if patches := b.object("unrelated.bin").Patches; patches != nil {
		t.Errorf("a new file has %+v", patches)
	}
}

func TestNewTextsInAFolderTravelWithTheUpdatesPatches(t *testing.T) {
	words := func(seed int) (text string) { // the same short words, and no long run in common
		for i, n := range []byte(sample.Noise(seed, 100)) {
			text += fmt.Sprintf("%x %d%d ", sample.Noise(int(n%64), 6), seed, i)
		}
		return text
	}
	o := Options{Source: sample.Tree(t, sample.Files{"d/old.txt": words(1)}), Out: t.TempDir()}
	run(t, o)
	sample.Write(t, o.Source, sample.Files{"d/a.txt": words(2), "d/z.txt": words(3), "e/far.txt": words(4)})
	b := run(t, o)
	a, z, far := b.object("d/a.txt").Patches, b.object("d/z.txt").Patches, b.object("e/far.txt").Patches
	if len(a) != 1 || len(z) != 1 || !a[0].Packed() || a[0].Pack.SHA256 != z[0].Pack.SHA256 || far != nil {
		t.Errorf("got %+v, %+v and %+v", a, z, far)
	}
}

func TestThePatchesOfOneUpdateLieEndToEndInOnePack(t *testing.T) {
	o, files := Options{Source: t.TempDir(), Out: t.TempDir()}, sample.Files{}
	var b built
	for version := range 3 {
		for i := range 30 - 10*version {
			files[fmt.Sprintf("%02d", i)] = sample.Text(i, 2000) + fmt.Sprint(version)
		}
		sample.Write(t, o.Source, files)
		b = run(t, o)
	}
	text, err := b.Encode()
	sample.Must(t, err)
	x, err := index.Parse(text)
	sample.Must(t, err)
	r, err := x.For(index.Profile{})
	sample.Must(t, err)
	ends := map[string]int64{}
	for _, c := range b.Index.Concepts[:20] {
		v, err := r.Resolve(c.Name)
		sample.Must(t, err)
		object := table.ObjectOf(v)
		p := object.Patches[0]
		file := p.Pack.Pack()
		pack, patch := b.read(t, file), b.read(t, object.PatchFile(p))
		if int64(len(pack)) != p.Pack.Size || !bytes.HasPrefix(pack[p.Pack.Offset:], patch) || p.Pack.Offset != cmp.Or(ends[file.Path], p.Pack.Offset) {
			t.Fatalf("%s has %+v", c.Name, p)
		}
		ends[file.Path] = p.Pack.Offset + p.Size
	}
	if len(ends) != 2 {
		t.Errorf("two updates made the packs %v", ends)
	}

	whole := sample.Read(t, o.Out)
	sample.Must(t, os.Remove(b.folder.Path(b.object("00").Patches[0].Pack.Pack().Path)))
	if run(t, o); !maps.Equal(sample.Read(t, o.Out), whole) {
		t.Error("a build did not bring the pack back")
	}
}
