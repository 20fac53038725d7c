package build

import (
	"bytes"
	"io"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/audit"
	"github.com/satchel/satchel/internal/pipeline/codec"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/publish"
	"github.com/satchel/satchel/internal/testing/sample"
)

func (b built) read(t *testing.T, f release.File) []byte {
	t.Helper()
	data, err := os.ReadFile(b.folder.Path(f.Path))
	sample.Must(t, err)
	return data
}

func TestEachChunkOfALargeObjectCanBeReadByItself(t *testing.T) {
	files := sample.Files{"text": sample.Text(1, 1_200_000), "noise": sample.Noise(1, 1_200_000), "small": sample.Noise(2, release.MinChunkedSize)}
	b := run(t, Options{Source: sample.Tree(t, files), Out: t.TempDir()})
	if b.object("small").HasChunks() || len(b.object("noise").Files()) != 2 || len(b.object("text").Files()) != 3 {
		t.Fatalf("got the objects %+v", b.Index.Concepts)
	}
	for _, name := range []string{"text", "noise"} {
		o := b.object(name)
		table, err := chunks.ParseTable(b.read(t, o.Chunks.TableObject().File()))
		sample.Must(t, err)
		file := b.read(t, o.ChunkFile())
		if size, stored := table.Sizes(); size != o.Size || stored != int64(len(file)) {
			t.Fatalf("%s: the table covers %d bytes, stored in %d", name, size, stored)
		}
		for i := range table.Len() {
			c := table.At(i)
			data := file[c.Stored.Offset:c.Stored.End()]
			if o.Compressed() {
				r, err := codec.NewReader(bytes.NewReader(data))
				sample.Must(t, err)
				data, err = io.ReadAll(r)
				sample.Must(t, err)
			}
			if string(data) != files[name][c.Offset:c.End()] || release.Sum(data) != c.SHA256 {
				t.Fatalf("%s: chunk %d is wrong", name, i)
			}
		}
	}
}

func TestEveryToolKnowsTheFilesOfALargeObject(t *testing.T) {
	old := sample.Text(1, 1<<20) + sample.Noise(1, release.LargeSize-1<<20+1)
	o := Options{Source: sample.Tree(t, sample.Files{"large": old}), Out: t.TempDir()}
	site := destination.NewFolder(t.TempDir())
	defer site.Close()
	publishing := publish.Options{To: site, Channel: "live"}
	var versions []release.Object
	for _, content := range []string{old, old[:1<<20]} {
		sample.Write(t, o.Source, sample.Files{"large": content + "end"})
		b := run(t, o)
		versions = append(versions, b.object("large"))
		_, err := publish.Publish(t.Context(), b.folder, b.Head, publishing)
		sample.Must(t, err)
	}
	last := versions[1]
	if len(last.Deltas) != 1 || len(last.Patches) != 0 || last.Deltas[0].From != versions[0].SHA256 || len(last.Files()) < 4 {
		t.Fatalf("got the object %+v", last)
	}

	whole := sample.Read(t, o.Out)
	for _, f := range last.Files()[1:] {
		folder := destination.NewFolder(o.Out)
		sample.Must(t, os.Remove(folder.Path(f.Path)))
		head, err := destination.ReadHead(t.Context(), folder, "live")
		sample.Must(t, err)
		report, err := audit.Run(t.Context(), folder, "live", head, audit.Options{})
		sample.Must(t, err)
		sample.WantError(t, report.Problems.Err(), f.Path, "missing (large)")
		if run(t, o); !maps.Equal(sample.Read(t, o.Out), whole) {
			t.Fatalf("a build did not bring %s back", f.Path)
		}
	}

	_, err := publish.Rollback(t.Context(), 0, publishing)
	sample.Must(t, err)
	_, _, err = publish.Prune(t.Context(), site, publish.PruneOptions{Keep: 1, Confirm: func(*publish.Garbage) bool { return true }})
	sample.Must(t, err)
	left, err := destination.Inventory(t.Context(), site)
	sample.Must(t, err)
	for _, f := range slices.Concat(versions[0].Files(), last.Files()) {
		if _, got := left[f.Path]; got != slices.Contains(versions[0].Files(), f) {
			t.Errorf("after a rollback and a prune, %s is there: %v", f.Path, got)
		}
	}
}
