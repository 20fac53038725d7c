//go:build !js

package realfiles

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/base/atomicfile"
	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/store/diskfs"
)

// ledgerName is the file in which a tree lists what has been written into it.
const ledgerName = atomicfile.TempPrefix + "files.json"

// writersAtOnce lets the file system commit many syncs together.
const writersAtOnce = 16

// A stamp tells whether a file is as it was written. The zero value is for one that is about to be.
type stamp struct {
	Digest   string `json:"digest,omitempty"`
	Size     int64  `json:"size,omitempty"`
	Modified int64  `json:"modified,omitempty"`
}

// A tree is a folder of copies. All its names go through an [os.Root], so none can lead outside it.
type tree struct {
	root   *os.Root
	ledger map[string]stamp // by concept; nil if the folder has none
}

func openTree(dir string) (*tree, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	return readTree(dir)
}

// readTree is openTree for a folder that exists.
func readTree(dir string) (*tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	t := &tree{root: root}
	if data, err := root.ReadFile(ledgerName); err == nil {
		t.ledger = map[string]stamp{}
		_ = json.Unmarshal(data, &t.ledger) // what a damaged one leaves out is written again
	}
	return t, nil
}

// Changes counts what an update has done.
type Changes struct{ Written, Removed, Unchanged int }

// Export makes a folder hold the files, and none of those that an earlier call wrote there and
// that are not among them. It leaves other files alone, and refuses to replace one, or a folder that has only such.
// Calls for one folder take turns.
func Export(ctx context.Context, dir string, files []File) (Changes, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return Changes{}, err
	}
	turn, err := awaitTurn(ctx, filepath.Join(dir, ledgerName))
	if err != nil {
		return Changes{}, err
	}
	defer turn.Remove()
	t, err := openTree(dir)
	if err != nil {
		return Changes{}, err
	}
	defer t.root.Close()
	entries, err := fs.ReadDir(t.root.FS(), ".")
	if err == nil && t.ledger == nil && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name()[0] != '.' && e.Name() != "lost+found" }) {
		err = fmt.Errorf("%s has files that were not exported, and could be overwritten: give a new or an empty folder", dir)
	}
	if err == nil {
		err = t.checkNoneIsTheUsers(files)
	}
	if err != nil {
		return Changes{}, err
	}
	return t.update(ctx, files)
}

// checkNoneIsTheUsers fails if a file would replace other content that the tree has not written.
func (t *tree) checkNoneIsTheUsers(files []File) error {
	written := map[string]fs.FileInfo{} // since the file system may ignore case
	for concept := range t.ledger {
		written[strings.ToLower(concept)], _ = t.root.Lstat(concept)
	}
	for _, f := range files {
		if _, listed := t.ledger[f.Concept]; listed {
			continue
		}
		info, absent := t.root.Lstat(f.Concept)
		if absent == nil && !info.IsDir() && !os.SameFile(info, written[strings.ToLower(f.Concept)]) && !t.holds(f) {
			return fmt.Errorf("%s was not exported, and would be overwritten: move it away", filepath.Join(t.root.Name(), f.Concept))
		}
	}
	return nil
}

func (t *tree) holds(f File) bool {
	existing, err := t.root.Open(f.Concept)
	if err != nil {
		return false
	}
	defer existing.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, existing)
	return err == nil && [sha256.Size]byte(sum.Sum(nil)) == f.Digest
}

// awaitTurn waits until no other goroutine or process is working on what has that name. The
// lock is nil where the file system has none.
func awaitTurn(ctx context.Context, name string) (*diskfs.Lock, error) {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if lock, err := diskfs.TryLock(name + ".turn"); !errors.Is(err, diskfs.ErrLocked) {
			return lock, nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// compare returns the files that must be written, and the concepts whose files must go.
func (t *tree) compare(files []File) (stale []File, unwanted []string) {
	others := maps.Clone(t.ledger)
	for _, f := range files {
		delete(others, f.Concept)
		if now, err := t.stamp(f); err != nil || now != t.ledger[f.Concept] {
			stale = append(stale, f)
		}
	}
	return stale, slices.Collect(maps.Keys(others))
}

func (t *tree) stamp(f File) (stamp, error) {
	info, err := t.root.Lstat(f.Concept)
	if err != nil {
		return stamp{}, err
	}
	return stamp{f.Digest.String(), info.Size(), info.ModTime().UnixNano()}, nil
}

func (t *tree) update(ctx context.Context, files []File) (Changes, error) {
	for _, f := range files {
		if _, err := filepath.Localize(f.Concept); err != nil || f.Concept == "." || strings.HasPrefix(path.Base(f.Concept), atomicfile.TempPrefix) {
			return Changes{}, fmt.Errorf("concept %q cannot be the name of a file on this system", f.Concept)
		}
	}
	stale, unwanted := t.compare(files)
	changes := Changes{len(stale), len(unwanted), len(files) - len(stale)}
	if len(stale)+len(unwanted) == 0 && t.ledger != nil {
		return changes, nil
	}
	for _, concept := range unwanted { // first, since a file may become a folder
		if err := t.remove(concept); err != nil {
			return Changes{}, err
		}
		delete(t.ledger, concept)
	}
	// The ledger names a file before that exists, so that an update which is cut off loses track of none.
	if t.ledger == nil {
		t.ledger = map[string]stamp{}
	}
	for _, f := range stale {
		t.ledger[f.Concept] = stamp{}
	}
	if err := t.saveLedger(); err != nil {
		return Changes{}, err
	}
	err := parallel.Each(ctx, writersAtOnce, stale, func(_ context.Context, f File) error {
		content, err := f.Open()
		if err != nil {
			return err
		}
		defer content.Close()
		return t.write(f.Concept, content)
	})
	if err == nil {
		err = t.checkDistinct(files)
	}
	for _, f := range stale {
		if err == nil {
			t.ledger[f.Concept], err = t.stamp(f)
		}
	}
	if err != nil {
		return Changes{}, err
	}
	return changes, t.saveLedger()
}

func (t *tree) saveLedger() error {
	data, _ := json.Marshal(t.ledger) // plain data
	return t.write(ledgerName, strings.NewReader(string(data)))
}

// tempName is the same in every run, so that what a killed one leaves is found again.
func tempName(name string) string {
	return path.Join(path.Dir(name), fmt.Sprintf("%s%.12x", atomicfile.TempPrefix, sha256.Sum256([]byte(name))))
}

// write replaces a file at once, so that a reader gets all of the old content or all of the new.
func (t *tree) write(name string, content io.Reader) error {
	temp := tempName(name)
	if err := t.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	f, err := t.root.Create(temp)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	// Any later write then changes the time, however coarse the file system's clock is.
	err = errors.Join(err, t.root.Chtimes(temp, time.Time{}, time.Now().Add(-2*time.Second)), f.Sync(), f.Close())
	if err == nil {
		err = atomicfile.Retry(func() error { return t.root.Rename(temp, name) })
	}
	if err != nil {
		_ = t.root.Remove(temp) // at worst it stays
	}
	return err
}

// remove deletes a file, and the folders that it leaves empty.
func (t *tree) remove(name string) error {
	_ = t.root.Remove(tempName(name)) // there seldom is one
	if err := t.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for dir := path.Dir(name); dir != "." && t.root.Remove(dir) == nil; {
		dir = path.Dir(dir)
	}
	return nil
}

// checkDistinct fails if the file system, by ignoring case, has made one file of two contents.
func (t *tree) checkDistinct(files []File) error {
	byFold := make(map[string]File, len(files))
	for _, f := range files {
		fold := strings.ToLower(f.Concept)
		if other, ok := byFold[fold]; ok && other.Digest != f.Digest {
			a, _ := t.root.Stat(f.Concept) // both have just been written or checked
			b, _ := t.root.Stat(other.Concept)
			if os.SameFile(a, b) {
				return fmt.Errorf("concepts %q and %q would be one file, since this file system ignores case", other.Concept, f.Concept)
			}
		}
		byFold[fold] = f
	}
	return nil
}
