//go:build !js

package cache

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/store/diskfs"
)

// useFolder works with a store as a game would. It says how many of a sample's small and large
// objects were there, and why the folder is not written.
func useFolder(dir string) (found int, cause, err error) {
	s, err := Open(dir)
	if err != nil {
		return 0, nil, err
	}
	end := s.BeginRun("game")
	for _, data := range [][]byte{content(100, 708), content(2, 200_000), content(0, 300), content(0, 300_000)} {
		_, getErr := s.ReadAll(digestOf(data))
		if getErr == nil {
			found++
		} else if errors.Is(getErr, ErrMissing) {
			putErr := put(s, data)
			_, getErr = s.ReadAll(digestOf(data))
			getErr = errors.Join(putErr, getErr)
		}
		err = errors.Join(err, getErr)
	}
	end(true)
	_, listErr := s.List()
	_, _, cause = s.ReadOnly()
	return found, cause, errors.Join(err, listErr, s.SetRecord("a", []byte{1}), s.Sync(), s.Close())
}

func init() {
	children["use"] = func(dir string) error {
		found, cause, err := useFolder(dir)
		fmt.Printf("found %d, error %v, cause %v\n", found, err, cause)
		return nil
	}
}

func TestAFolderThatCannotBeUsedIsOnlyRead(t *testing.T) {
	m := newSample(t)
	replaceWithFile := func(name string) func(*testing.T, string) {
		return func(t *testing.T, root string) {
			name := filepath.Join(root, name)
			check(t, errors.Join(os.RemoveAll(name), os.WriteFile(name, nil, 0o666)))
		}
	}
	for _, c := range []struct {
		name, cause string
		found       int
		spoil       func(t *testing.T, root string)
	}{
		{"the folder is a file", "mkdir", 0, replaceWithFile("..")},
		{"objects is a file", "not a folder", 1, replaceWithFile(objectsName)},
		{"locks is a file", "not a folder", 2, replaceWithFile(locksName)},
		{"the lock is a folder", "locking", 2, func(t *testing.T, root string) {
			name := filepath.Join(root, lockName)
			check(t, errors.Join(os.Remove(name), os.Mkdir(name, 0o777)))
		}},
		{"a program has it to itself", "locked by another process", 2, func(t *testing.T, root string) {
			lock, err := diskfs.TryLock(filepath.Join(root, lockName))
			check(t, err)
			t.Cleanup(lock.Release)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "cache")
			writeTree(t, dir, m.files)
			c.spoil(t, filepath.Join(dir, rootName))
			if found, cause, err := useFolder(dir); err != nil || found != c.found || !strings.Contains(fmt.Sprint(cause), c.cause) {
				t.Errorf("found %d objects, with error %v and cause %v", found, err, cause)
			}
		})
	}
}

func TestOpenNeedsAFolder(t *testing.T) {
	if _, err := Open(""); err == nil {
		t.Error("Open accepts an empty name")
	}
}
