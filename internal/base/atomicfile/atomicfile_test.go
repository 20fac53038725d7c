package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func text(s string, result error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return errors.Join(err, result)
	}
}

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	target := filepath.Join(t.TempDir(), "new", "folder", "a.txt")
	if err := errors.Join(Write(target, text("first", nil)), Write(target, text("second", nil))); err != nil {
		t.Fatal(err)
	}
	if err := Write(target, text("torn", io.ErrShortWrite)); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("got %v, want the writer's error", err)
	}
	got, _ := os.ReadFile(target)
	entries, _ := os.ReadDir(filepath.Dir(target))
	if string(got) != "second" || len(entries) != 1 {
		t.Errorf("the file holds %q and the folder %v", got, entries)
	}
}

func TestOnlyOldTemporaryFilesAreAbandoned(t *testing.T) {
	target := filepath.Join(t.TempDir(), "a.txt")
	old, young := TempName(target), TempName(target)
	for name, age := range map[string]time.Duration{target: 2 * abandonedAfter, old: 2 * abandonedAfter, young: 0} {
		written := time.Now().Add(-age)
		if err := errors.Join(os.WriteFile(name, nil, 0o666), os.Chtimes(name, written, written)); err != nil {
			t.Fatal(err)
		}
	}
	RemoveAbandoned(filepath.Dir(target))
	for name, want := range map[string]bool{target: true, old: false, young: true} {
		if _, err := os.Stat(name); (err == nil) != want {
			t.Errorf("%s: got %v, want it kept: %v", name, err, want)
		}
	}
}
