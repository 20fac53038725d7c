package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/audit"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
)

// version builds a tree in which some files depend on n, in a folder of its own.
func version(t testing.TB, n, files int) (*destination.Folder, *release.Head) {
	t.Helper()
	tree := sample.Files{"constant": "the same"}
	for i := range files {
		tree[fmt.Sprint("a/", i)] = fmt.Sprint(n, " ", i)
	}
	out := t.TempDir()
	r, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, tree), Out: out})
	sample.Must(t, err)
	return destination.NewFolder(out), r.Head
}

func publishVersion(t *testing.T, to destination.ReadWriter, channel string, n int) *Result {
	t.Helper()
	from, head := version(t, n, 2)
	r, err := Publish(t.Context(), from, head, Options{To: to, Channel: channel})
	sample.Must(t, err)
	return r
}

// whole returns a channel's head, after checking every file that it names.
func whole(t testing.TB, s destination.Reader, channel string) *release.Head {
	t.Helper()
	head, err := destination.ReadHead(t.Context(), s, channel)
	sample.Must(t, err)
	report, err := audit.Run(t.Context(), s, channel, head, audit.Options{})
	sample.Must(t, err)
	sample.Must(t, report.Problems.Err())
	return head
}

// gated runs a function before the first upload.
type gated struct {
	destination.ReadWriter
	once   sync.Once
	before func()
}

func (g *gated) Put(ctx context.Context, f release.File, content io.ReaderAt) error {
	g.once.Do(g.before)
	return g.ReadWriter.Put(ctx, f, content)
}

func TestOnlyWhatIsMissingMoves(t *testing.T) {
	to := destination.NewFolder(t.TempDir())
	first := publishVersion(t, to, "live", 1)
	if second := publishVersion(t, to, "live", 2); len(second.Uploads) != len(first.Uploads)-1 {
		t.Errorf("%d files moved, and then %d", len(first.Uploads), len(second.Uploads))
	}
	sample.Must(t, os.Truncate(to.Path(whole(t, to, "live").Indexes[0].File().Path), 1))
	if again := publishVersion(t, to, "live", 2); again.Changed || len(again.Uploads) != 1 || whole(t, to, "live").Sequence != 2 {
		t.Errorf("the repair gave %+v", again)
	}
}

func TestADamagedFileIsNeverPublished(t *testing.T) {
	to := destination.NewFolder(t.TempDir())
	from, head := version(t, 1, 2)
	sample.Write(t, from.String(), sample.Files{release.Object{SHA256: release.Sum([]byte("the same"))}.File().Path: "not same"})
	_, err := Publish(t.Context(), from, head, Options{To: to, Channel: "live"})
	sample.WantError(t, err, "damaged", "satchel build")
	if files := sample.Read(t, to.String()); len(files) != 0 {
		t.Errorf("%d files were published", len(files))
	}
}

func TestAPublisherWhoIsOvertakenFails(t *testing.T) {
	to := destination.NewFolder(t.TempDir())
	publishVersion(t, to, "live", 1)
	var fast *Result
	from, head := version(t, 2, 2)
	slow := &gated{ReadWriter: destination.NewFolder(to.String()), before: func() { fast = publishVersion(t, to, "live", 3) }}
	_, err := Publish(t.Context(), from, head, Options{To: slow, Channel: "live"})
	if !errors.Is(err, destination.ErrConflict) || !destination.SameContent(whole(t, to, "live").Indexes, fast.After) {
		t.Errorf("got %v", err)
	}
}

func TestRollingBackAgainGoesFurtherAndSkipsWhatWasRolledBack(t *testing.T) {
	to := destination.NewFolder(t.TempDir())
	o := Options{To: to, Channel: "live"}
	back := func(want uint64) {
		t.Helper()
		if r, err := Rollback(t.Context(), 0, o); err != nil || r.Restores != want || len(r.Uploads) != 0 {
			t.Fatalf("got %+v, %v; want release %d", r, err, want)
		}
	}
	first := publishVersion(t, to, "live", 1)
	publishVersion(t, to, "live", 2)
	publishVersion(t, to, "live", 3)
	back(2)
	publishVersion(t, to, "live", 5)
	back(4)
	back(1)
	_, err := Rollback(t.Context(), 0, o)
	sample.WantError(t, err, "no earlier release")
	if head := whole(t, to, "live"); head.Sequence != 7 || !destination.SameContent(head.Indexes, first.After) {
		t.Errorf("got %+v", head)
	}
}

func TestARollbackToAReleaseWithHolesIsRefused(t *testing.T) {
	to := destination.NewFolder(t.TempDir())
	publishVersion(t, to, "live", 1)
	publishVersion(t, to, "live", 2)
	sample.Must(t, to.Delete(t.Context(), release.Object{SHA256: release.Sum([]byte("1 0"))}.File().Path))
	_, err := Rollback(t.Context(), 0, Options{To: to, Channel: "live"})
	sample.WantError(t, err, "pruned or lost")
}

func agree(*Garbage) bool { return true }

func TestPruneKeepsWhatAnyChannelRetains(t *testing.T) {
	to := destination.NewFolder(t.TempDir())
	publishVersion(t, to, "qa", 0)
	var releases []*Result
	for n := range 4 {
		releases = append(releases, publishVersion(t, to, "live", n+1))
	}
	sample.Write(t, to.String(), sample.Files{"objects/notes.txt": "ours", "settings.json": "{}"})
	before := sample.Read(t, to.String())
	for _, o := range []PruneOptions{{Keep: 1, Grace: time.Hour, Confirm: agree}, {Keep: 1, Confirm: func(*Garbage) bool { return false }}} {
		if _, _, err := Prune(t.Context(), to, o); err != nil || !maps.Equal(before, sample.Read(t, to.String())) {
			t.Fatalf("%+v deleted something, or gave %v", o, err)
		}
	}
	_, _, err := Prune(t.Context(), to, PruneOptions{Keep: 2, Pinned: releases[0].After, Confirm: agree})
	sample.Must(t, err)
	for _, f := range releases[1].Uploads {
		delete(before, f.Path)
	}
	if after := sample.Read(t, to.String()); !maps.Equal(before, after) {
		t.Errorf("%d files are left, want %d: all but those of release 2", len(after), len(before))
	}
	_, err = Rollback(t.Context(), 2, Options{To: to, Channel: "live"})
	sample.WantError(t, err, "has no release 2")
}

func TestPruneDeletesNothingWhenItCannotBeSure(t *testing.T) {
	to := destination.NewFolder(t.TempDir())
	publishVersion(t, to, "live", 1)
	current := publishVersion(t, to, "live", 2)
	o := PruneOptions{Keep: 1, Confirm: agree}
	from, head := version(t, 1, 3)
	inFlight := &gated{ReadWriter: destination.NewFolder(to.String()), before: func() {
		_, _, err := Prune(t.Context(), to, o)
		sample.WantError(t, err, "a release is being written")
	}}
	_, err := Publish(t.Context(), from, head, Options{To: inFlight, Channel: "qa"})
	sample.Must(t, err)

	sample.Must(t, to.Delete(t.Context(), current.After[0].File().Path))
	_, _, err = Prune(t.Context(), to, o)
	sample.WantError(t, err, "nothing was deleted")
}
