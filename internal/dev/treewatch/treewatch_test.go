package treewatch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/testing/sample"
)

var hidden = Options{Ignore: func(name string) bool { return name[0] == '.' }}

// expect waits until each path, or a folder above it, has been reported.
func expect(t *testing.T, w *Watcher, want ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for len(want) > 0 {
		paths, err := w.Next(ctx)
		if err != nil {
			t.Fatalf("%v was never reported", want)
		}
		for _, p := range paths {
			if strings.Contains(p, ".hidden") {
				t.Errorf("%s was reported", p)
			}
			want = slices.DeleteFunc(want, func(name string) bool { return p == Everything || name == p || strings.HasPrefix(name, p+"/") })
		}
	}
}

func TestEachNotifierReportsEveryKindOfChange(t *testing.T) {
	for name, open := range map[string]func(*Watcher) (notifier, error){
		"native": newNative, "portable": newPortable, "polling": func(w *Watcher) (notifier, error) { return newPoller(w), nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := sample.Tree(t, sample.Files{"old/a": "1", ".hidden/b": "1"})
			w := start(root, hidden, open)
			defer w.Close()
			save := func(name, content string) {
				sample.Write(t, root, sample.Files{".hidden/b": content, name: content})
				expect(t, w, name)
			}
			save("old/a", "22")
			save("new/deep/c", "1")
			save("new/deep/d", "1")
			sample.Must(t, os.Rename(filepath.Join(root, "new"), filepath.Join(root, "moved")))
			expect(t, w, "new/deep/c", "moved/deep/c")
			save("moved/deep/c", "22")
			sample.Must(t, os.RemoveAll(filepath.Join(root, "old")))
			expect(t, w, "old/a")
			save("old/a", "333")
			save("old/e", "1")
		})
	}
}

// silent leaves it to the test to note changes.
type silent struct{ refusal error }

func (s silent) add(string) error { return s.refusal }
func (silent) remove(string)      {}
func (silent) close()             {}

func TestOnlyAnUnfinishedSaveIsHeldBack(t *testing.T) {
	root := sample.Tree(t, sample.Files{"full": "1", "empty": ""})
	for _, c := range []struct {
		file        string
		kinds       []kind
		least, most time.Duration
	}{
		{"full", []kind{gone, touched, writing, finished}, 0, 5 * time.Millisecond},
		{"full", []kind{touched}, 10 * time.Millisecond, 50 * time.Millisecond},
		{"full", []kind{finished, writing}, time.Second, 3 * time.Second},
		{"empty", []kind{finished}, grace, 2 * grace},
		{"missing", []kind{gone}, grace, 2 * grace},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := start(root, hidden, func(*Watcher) (notifier, error) { return silent{}, nil })
			defer w.Close()
			began := time.Now()
			for _, k := range c.kinds {
				w.note(c.file, k)
			}
			expect(t, w, c.file)
			if took := time.Since(began); took < c.least || took > c.most {
				t.Errorf("%s after %v was reported in %v", c.file, c.kinds, took)
			}
		})
	}
}

func TestPollingTakesOverWhenWatchesRunOut(t *testing.T) {
	root, refusal, o := sample.Tree(t, sample.Files{"a": "1"}), errors.New("no more watches"), hidden
	var told error
	o.FellBack = func(err error) { told = err }
	w := start(root, o, func(*Watcher) (notifier, error) { return silent{refusal}, nil })
	defer w.Close()
	if expect(t, w, Everything); !errors.Is(told, refusal) {
		t.Errorf("the reason given is %v", told)
	}
	sample.Write(t, root, sample.Files{"d/b": "1"})
	expect(t, w, "d/b")
}
