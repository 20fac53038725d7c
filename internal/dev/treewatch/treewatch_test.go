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

	"github.com/fsnotify/fsnotify"

	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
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
	testenv.Slow(t)
	for name, open := range map[string]func(*Watcher) (notifier, error){
		"system": newSystemNotifier, "polling": func(w *Watcher) (notifier, error) { return newPoller(w), nil },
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

func startSilent(t *testing.T, files sample.Files) *Watcher {
	w := start(sample.Tree(t, files), hidden, func(*Watcher) (notifier, error) { return silent{}, nil })
	t.Cleanup(w.Close)
	return w
}

// timeToReport notes a change, and returns how long the watcher holds it back.
func timeToReport(t *testing.T, w *Watcher, name string) time.Duration {
	began := time.Now()
	w.note(name)
	expect(t, w, name)
	return time.Since(began)
}

func TestOnlyAnUnfinishedSaveIsHeldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := startSilent(t, sample.Files{"full": "1", "empty": ""})
		if took := timeToReport(t, w, "full"); took > unsureWait {
			t.Errorf("a whole file was reported in %v", took)
		}
		for _, name := range []string{"empty", "missing"} {
			if took := timeToReport(t, w, name); took != blankWait {
				t.Errorf("%s was reported in %v", name, took)
			}
			time.AfterFunc(blankWait/2, func() {
				sample.Write(t, w.root, sample.Files{name: "filled"})
				w.note(name)
			})
			if took := timeToReport(t, w, name); took < blankWait/2 || took > blankWait/2+unsureWait {
				t.Errorf("%s, filled after %v, was reported in %v", name, blankWait/2, took)
			}
		}
	})
}

func TestLostEventsReportEverything(t *testing.T) {
	root := t.TempDir()
	w := New(root, hidden)
	defer w.Close()
	source := w.notifier.(*systemNotifier).source
	sample.Must(t, source.Remove(root))
	sample.Must(t, os.Mkdir(filepath.Join(root, "unseen"), 0o777))
	source.Errors <- fsnotify.ErrEventOverflow
	expect(t, w, Everything)
	sample.Write(t, root, sample.Files{"unseen/c": "1"})
	expect(t, w, "unseen/c")
}

func TestPollingTakesOverWhenWatchesRunOut(t *testing.T) {
	root, refusal, o := sample.Tree(t, sample.Files{"a": "1"}), errors.New("no more watches"), hidden
	var told error
	o.FellBack = func(err error) { told = err }
	w := start(root, o, func(*Watcher) (notifier, error) { return silent{refusal}, nil })
	defer w.Close()
	expect(t, w, Everything)
	if !errors.Is(told, refusal) {
		t.Errorf("the reason given is %v", told)
	}
	sample.Write(t, root, sample.Files{"d/b": "1"})
	expect(t, w, "d/b")
}
