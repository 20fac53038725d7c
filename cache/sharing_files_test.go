//go:build !js

package cache

import (
	"errors"
	"os"
	"testing"
	"testing/synctest"

	"github.com/satchel/satchel/internal/store/diskfs"
)

// These tests have one process give a large file a row while another removes files. Their
// clocks stand still, so a row is committed only by Sync.

// clearAfterACrash deletes every object, including the files that have no row yet.
func clearAfterACrash(t *testing.T, s *disk) {
	t.Helper()
	s.unlisted.Add(1)
	list, err := s.List()
	for _, e := range list {
		err = errors.Join(err, s.Delete(e.Digest))
	}
	check(t, errors.Join(err, s.Sync()))
}

func TestAFileStaysUntilItsRowIsCommitted(t *testing.T) {
	large := content(1, 200_000)
	for name, link := range map[string]func(*testing.T, *disk){
		"stored": func(t *testing.T, s *disk) { check(t, put(s, large)) },
		"adopted": func(t *testing.T, s *disk) {
			check(t, os.WriteFile(s.files.name(digestOf(large)), large, 0o666))
			s.unlisted.Add(1)
			mustHave(t, s, large)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a, b := twoProcesses(t)
				check(t, errors.Join(put(a, content(2, 200_000)), a.Sync()))
				link(t, a)
				clearAfterACrash(t, b)
				check(t, a.Sync())
				mustBeSound(t, a)
				mustHave(t, a, large)

				clearAfterACrash(t, b)
				if has(t, a, large) {
					t.Error("the object cannot be deleted after its commit")
				}
			})
		})
	}
}

func TestAFileThatIsBeingRemovedIsNotAdopted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, large := t.TempDir(), content(1, 200_000)
		adopter := anotherProcess(t, dir, diskfs.OS{})
		check(t, errors.Join(put(adopter, large), adopter.Sync()))
		removals := 0
		remover := anotherProcess(t, dir, newFaultFS(func(op string) error {
			if op == "remove" && removals == 0 {
				removals++
				adopter.unlisted.Add(1)
				adopter.files.adopt()
			}
			return nil
		}))
		check(t, errors.Join(remover.Delete(digestOf(large)), adopter.Sync()))
		if removals == 0 {
			t.Fatal("no file was removed")
		}
		mustBeSound(t, adopter)
	})
}

func TestTheCopyThatReplacesADamagedFileStays(t *testing.T) {
	skipIfFilesInUseAreProtected(t)
	synctest.Test(t, func(t *testing.T) {
		a, b := twoProcesses(t)
		large := content(1, 200_000)
		check(t, errors.Join(put(a, large), a.Sync()))
		o, err := a.Open(digestOf(large))
		check(t, errors.Join(err, os.WriteFile(a.files.name(digestOf(large)), content(2, len(large)), 0o666)))
		if _, err := o.Bytes(); !errors.Is(err, ErrCorrupt) {
			t.Fatalf("reading the damaged file: %v", err)
		}
		check(t, errors.Join(a.Sync(), put(b, large), o.Close(), b.Sync()))
		mustHave(t, b, large)
		mustBeSound(t, b)
	})
}
