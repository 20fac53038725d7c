//go:build !js

package cache

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestOneFolderIsOneStoreUntilItsLastClose(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "cache")
	names := []string{dir, dir + string(filepath.Separator), dir + "/../cache/."}
	first, err := Open(dir)
	check(t, err)
	if link := filepath.Join(t.TempDir(), "link"); os.Symlink(dir, link) == nil {
		if _, err := os.Lstat(link); err == nil { // Wine reports success, and makes none
			names = append(names, link)
		}
	}
	for _, name := range names {
		s, err := Open(name)
		if err != nil || s != first {
			t.Fatalf("Open(%q) gave another store: %v", name, err)
		}
		check(t, s.Close())
	}
	check(t, errors.Join(put(first, []byte("a")), first.Close()))
	if err := first.Close(); !errors.Is(err, ErrClosed) {
		t.Errorf("one Close too many: %v", err)
	}
	mustHave(t, openAt(t, dir), []byte("a"))
}

func TestACleanCloseLeavesNothingToRecover(t *testing.T) {
	dir := t.TempDir()
	s := openAt(t, dir)
	check(t, errors.Join(put(s, content(1, 100_000)), s.Close()))
	s = openOn(t, dir, newFaultFS(func(op string) error {
		t.Errorf("a warm start did a %s", op)
		return nil
	}))
	if s.unlisted.Load() != 0 {
		t.Error("a warm start would list the files")
	}
	_, err := s.Stat(digestOf(content(1, 100_000)))
	check(t, err)
}

func TestANewerFormatIsRefusedAndLeftUntouched(t *testing.T) {
	dir := t.TempDir()
	writeTree(t, filepath.Join(dir, rootName), map[string][]byte{
		formatName: []byte(formatLine(formatVersion+1) + "more\n"), "catalogue-1.db": []byte("new"),
	})
	before := readTree(t, dir)
	if _, err := Open(dir); !errors.Is(err, ErrNewerFormat) {
		t.Errorf("Open: %v", err)
	}
	if !maps.EqualFunc(before, readTree(t, dir), bytes.Equal) {
		t.Error("the folder has changed")
	}
}

func TestOtherPeoplesFilesAreLeftAlone(t *testing.T) {
	dir, theirs := t.TempDir(), map[string][]byte{}
	for _, name := range []string{
		"save.db", "objects/" + Digest{}.String(), rootName + "/catalogue-0.db", rootName + "/catalogue-01.db",
		rootName + "/objects/notes.sum", rootName + "/drafts/abcd", rootName + "/exports/mine",
	} {
		theirs[filepath.FromSlash("/"+name)] = []byte(name)
	}
	writeTree(t, dir, theirs)
	s := openAt(t, dir)
	for n := range workloadSteps {
		check(t, runStep(s, n))
	}
	o, err := s.Open(digestOf(stepObject(1)))
	check(t, err)
	_, err = o.Path()
	check(t, errors.Join(err, o.Close(), s.catalog.Rewrite()))
	mustBeSound(t, s)
	check(t, s.Close())
	after := readTree(t, dir)
	for name, data := range theirs {
		if !bytes.Equal(after[name], data) {
			t.Errorf("%s is gone or changed", name)
		}
	}
}

func TestHitsAndSmallWritesWaitForTheGroupCommit(t *testing.T) {
	m := newSample(t)
	synctest.Test(t, func(t *testing.T) {
		dir, ops := t.TempDir(), map[string]int{}
		writeTree(t, dir, m.files)
		fsys := newFaultFS(func(op string) error { ops[op]++; return nil })
		expect := func(when string, commits int) {
			t.Helper()
			fsys.mu.Lock()
			defer fsys.mu.Unlock()
			if ops["commit"] != commits || len(ops) > 2*commits {
				t.Errorf("%s: operations %v, want %d commits", when, ops, commits)
			}
		}
		s := openOn(t, dir, fsys)
		m.refill(t, s)
		for i := range 500 {
			check(t, put(s, content(i, 2001)))
		}
		expect("at once", 0)
		time.Sleep(time.Second)
		expect("soon", 1)
		time.Sleep(time.Hour)
		expect("with the use times", 2)
	})
}

func TestWritersWaitWhileThePendingSetIsFull(t *testing.T) {
	gate, entered := make(chan struct{}), make(chan struct{})
	enter := sync.OnceFunc(func() { close(entered) })
	s := openOn(t, t.TempDir(), newFaultFS(func(string) error { enter(); <-gate; return nil }))
	value, done := make([]byte, 17<<20), make(chan error, 1)
	check(t, s.SetRecord("a", value))
	<-entered
	go func() { done <- s.SetRecord("b", []byte{1}) }()
	if got, err := s.Record("a"); err != nil || len(got) != len(value) {
		t.Errorf("a read during the commit: %v", err)
	}
	// A goroutine that waits for a mutex is invisible to synctest, so look at the stacks.
	for stacks := make([]byte, 1<<20); !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("makeRoom")); runtime.Gosched() {
		if len(done) > 0 {
			t.Error("the writer did not wait")
			break
		}
	}
	close(gate)
	check(t, <-done)
}

func TestDeletingInlineObjectsGivesTheRoomBack(t *testing.T) {
	dir := t.TempDir()
	s := openAt(t, dir)
	var digests []Digest
	for i := range 200 {
		check(t, put(s, content(i, 50_000)))
		digests = append(digests, digestOf(content(i, 50_000)))
	}
	check(t, errors.Join(s.Sync(), s.Delete(digests[1:]...), s.Sync()))
	mustHave(t, s, content(0, 50_000))
	mustBeSound(t, s)
	check(t, s.Close())
	total := 0
	for _, data := range readTree(t, dir) {
		total += len(data)
	}
	if total > 1<<20 {
		t.Errorf("%d bytes hold one small object", total)
	}
}

func TestCompactLeavesAFileLittleLargerThanItsContent(t *testing.T) {
	dir := t.TempDir()
	s := openAt(t, dir)
	var digests []Digest
	for i := range 400 {
		check(t, put(s, content(i, 40_000)))
		digests = append(digests, digestOf(content(i, 40_000)))
	}
	check(t, errors.Join(s.Sync(), s.Delete(digests[:200]...), s.Compact()))
	mustHave(t, s, content(399, 40_000))
	check(t, s.Close())
	total := 0
	for _, data := range readTree(t, dir) {
		total += len(data)
	}
	limit := 10 << 20
	if runtime.GOOS == "windows" { // where bbolt rounds the size up to a power of two
		limit = 17 << 20
	}
	if total > limit {
		t.Errorf("%d bytes hold 8 MB", total)
	}
}

func TestALongDraftHasTheRightDigestAcrossAResume(t *testing.T) {
	s, data := openAt(t, t.TempDir()), content(1, overlapAfter+4*overlapSize+17)
	d, err := s.Draft(Key(digestOf(data)), -1)
	check(t, err)
	for piece := range slices.Chunk(data[:overlapAfter+overlapSize+5], 100_003) {
		_, err = d.Write(piece)
		check(t, err)
	}
	check(t, errors.Join(d.Close(), put(s, data)))
	mustHave(t, s, data)
}

// The golden cache was written by format version 1. It must never be made anew.
func TestTheGoldenCacheOpens(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/golden-v1")))
	s := openAt(t, dir)
	line := []byte("golden\n")
	mustHave(t, s, nil, line, bytes.Repeat(line, 100), bytes.Repeat(line, 10_000))
	if got, err := s.Record("head"); err != nil || !bytes.Equal(got, line) {
		t.Errorf("Record = %q, %v", got, err)
	}
	d, err := s.Draft(Key{1}, -1)
	check(t, err)
	if d.Note() != "etag" {
		t.Errorf("note %q", d.Note())
	}
	_, err = d.Commit(digestOf(bytes.Repeat(line, 3)))
	check(t, err)
	mustBeSound(t, s)
}

func FuzzFormatFile(f *testing.F) {
	f.Add(formatLine(1))
	f.Add(formatLine(2) + "more")
	f.Fuzz(func(t *testing.T, text string) {
		if v := parseFormat(text); v < 0 || v > 0 && !strings.HasPrefix(text, formatLine(v)) {
			t.Errorf("%q passes for version %d", text, v)
		}
	})
}
