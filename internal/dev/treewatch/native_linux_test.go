package treewatch

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/sample"
)

func TestAFileThatIsStillOpenWaitsForItsClose(t *testing.T) {
	root := sample.Tree(t, sample.Files{"slow": "old"})
	w := New(root, hidden)
	defer w.Close()
	f, err := os.Create(filepath.Join(root, "slow"))
	sample.Must(t, err)
	_, err = f.WriteString("half")
	sample.Must(t, err)
	began := time.Now()
	ctx, cancel := context.WithTimeout(t.Context(), 5*quiet[touched])
	defer cancel()
	if paths, _ := w.Next(ctx); paths != nil && time.Since(began) < quiet[writing]/2 {
		t.Errorf("%v was reported in the middle of a save", paths)
	}
	sample.Must(t, f.Close())
	expect(t, w, "slow")
}

func TestAnOverflowOfTheKernelsQueueReportsEverything(t *testing.T) {
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || limit > 100_000 {
		t.Skip("the queue's length is unknown, or too great to fill")
	}
	root := sample.Tree(t, sample.Files{"a": "1", "b": "1"})
	w := New(root, hidden)
	defer w.Close()
	w.mu.Lock() // holds the reader up
	for i := range limit + 5000 {
		_ = os.Chmod(filepath.Join(root, "ab"[i%2:i%2+1]), 0o600) // two files, as equal events in a row are merged
	}
	mkdirErr := os.Mkdir(filepath.Join(root, "unseen"), 0o777)
	w.mu.Unlock()
	sample.Must(t, mkdirErr)
	expect(t, w, Everything)
	sample.Write(t, root, sample.Files{"unseen/c": "1"})
	expect(t, w, "unseen/c")
}
