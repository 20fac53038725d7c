//go:build !js

package realfiles

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/testing/sample"
)

// file returns a file that calls opened, which may be nil, before it gives its content.
func file(concept, content string, opened func() error) File {
	return File{concept, sha256.Sum256([]byte(content)), func() (_ io.ReadCloser, err error) {
		if opened != nil {
			err = opened()
		}
		return io.NopCloser(strings.NewReader(content)), err
	}}
}

func wantExported(t *testing.T, dir, concept, content string) {
	t.Helper()
	_, err := Export(t.Context(), dir, []File{file(concept, content, nil)})
	sample.Must(t, err)
	if got, err := os.ReadFile(filepath.Join(dir, concept)); string(got) != content {
		t.Errorf("%s is %q, %v; want %q", concept, got, err, content)
	}
}

func TestAnExportThatFailsWhileAFileBecomesAFolderCanBeRepeated(t *testing.T) {
	for _, names := range [][2]string{{"a", "a/b"}, {"a/b", "a"}} {
		synctest.Test(t, func(t *testing.T) {
			dir, failure := t.TempDir(), errors.New("cut off")
			wantExported(t, dir, names[0], "old")
			late := func() error { time.Sleep(time.Second); return failure }
			if _, err := Export(t.Context(), dir, []File{file(names[1], "new", nil), file("z", "z", late)}); !errors.Is(err, failure) {
				t.Fatal(err)
			}
			wantExported(t, dir, names[1], "new")
		})
	}
}

func TestAnExportReplacesNoFileThatItDidNotWrite(t *testing.T) {
	dir := t.TempDir()
	wantExported(t, dir, "a", "old")
	sample.Must(t, os.WriteFile(filepath.Join(dir, "mine"), []byte("mine"), 0o666))
	_, err := Export(t.Context(), dir, []File{file("mine", "theirs", nil)})
	if err == nil || !strings.Contains(err.Error(), "mine was not exported") {
		t.Errorf("the error is %v", err)
	}
	for name, want := range map[string]string{"a": "old", "mine": "mine"} {
		if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s is %q, %v", name, got, err)
		}
	}
	wantExported(t, dir, "mine", "mine") // which loses nothing
}

func TestExportsAtOnceTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, first := t.TempDir(), make(chan error)
		slow := file("z", "z", func() error { time.Sleep(time.Minute); return nil })
		go func() {
			_, err := Export(t.Context(), dir, []File{file("a", "one", nil), slow})
			first <- err
		}()
		synctest.Wait()
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := Export(impatient, dir, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("an export did not wait for its turn: %v", err)
		}
		_, err := Export(t.Context(), dir, []File{file("a", "two", nil)})
		sample.Must(t, errors.Join(err, <-first))
		wantExported(t, dir, "a", "one")
	})
}

func TestAnExportClearsAwayWhatAKilledOneWasWriting(t *testing.T) {
	for _, next := range []string{"sub/a", "b"} {
		dir, killed := t.TempDir(), t.TempDir()
		content, feed := io.Pipe()
		go func() {
			_, _ = feed.Write([]byte("half"))
			feed.CloseWithError(os.CopyFS(killed, os.DirFS(dir)))
		}()
		_, err := Export(t.Context(), dir, []File{{Concept: "sub/a", Open: func() (io.ReadCloser, error) { return content, nil }}})
		sample.Must(t, err)
		wantExported(t, killed, next, "whole")
		if left, _ := filepath.Glob(filepath.Join(killed, "sub", ".*")); len(left) > 0 {
			t.Errorf("%q is left after an export of %s", left, next)
		}
	}
}
