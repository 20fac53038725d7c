package publish

import (
	"context"
	"errors"
	"io"
	"maps"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
)

// flaky fails one read, the one at which left reaches zero.
type flaky struct {
	destination.ReadWriter
	left atomic.Int32
}

var errFlaky = errors.New("the connection broke")

func (f *flaky) Open(ctx context.Context, file release.File) (io.ReadCloser, error) {
	if f.left.Add(-1) == 0 {
		return nil, errFlaky
	}
	return f.ReadWriter.Open(ctx, file)
}

func (f *flaky) Get(ctx context.Context, path string) ([]byte, destination.Version, error) {
	if f.left.Add(-1) == 0 {
		return nil, "", errFlaky
	}
	return f.ReadWriter.Get(ctx, path)
}

func TestARefusedReleaseChangesNothingWhicheverReadFails(t *testing.T) {
	to := destination.NewFolder(t.TempDir())
	o := Options{To: to, Channel: "live"}
	buildOn := func(base *release.Head, files sample.Files) (*destination.Folder, *release.Head) {
		b := build.Options{Source: sample.Tree(t, files), Out: t.TempDir()}
		if base != nil {
			b.Base = &build.Base{Site: to, Head: base}
		}
		built, err := build.Run(t.Context(), b)
		sample.Must(t, err)
		return destination.NewFolder(b.Out), built.Head
	}
	ship := func(files sample.Files) *release.Head {
		from, head := buildOn(nil, files)
		r, err := Publish(t.Context(), from, head, o)
		sample.Must(t, err)
		return r.Head
	}
	first := ship(sample.Files{"a": "1", "b": "1"})
	ship(sample.Files{"a": "bad", "b": "1"})
	_, err := Rollback(t.Context(), 0, o)
	sample.Must(t, err)
	ship(sample.Files{"a": "fixed", "b": "1"})
	before := sample.Read(t, to.String())

	for hazard, c := range map[Hazard]struct {
		base  *release.Head
		files sample.Files
	}{
		Loss: {nil, sample.Files{"a": "new"}}, Stale: {first, sample.Files{"a": "1", "b": "2"}}, RolledBack: {nil, sample.Files{"a": "bad", "b": "1"}},
	} {
		from, head := buildOn(c.base, c.files)
		for read := int32(1); ; read++ {
			s := &flaky{ReadWriter: to}
			s.left.Store(read)
			_, err := Publish(t.Context(), from, head, Options{To: s, Channel: "live"})
			if err == nil || !maps.Equal(before, sample.Read(t, to.String())) {
				t.Fatalf("%s, with read %d failing: got %v, or the destination changed", hazard, read, err)
			}
			if s.left.Load() > 0 {
				sample.WantError(t, err, "1 problem", "add --"+string(hazard))
				break
			}
		}
	}
}
