//go:build !js

package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/store/diskfs"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// anotherProcess opens a store that shares only files and their locks with the others.
func anotherProcess(t testing.TB, dir string, fsys diskfs.FS) *disk {
	t.Helper()
	root := filepath.Join(dir, rootName)
	check(t, os.MkdirAll(root, 0o777))
	s, err := openDisk(root, fsys, nil)
	check(t, err)
	s.refs = 1
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func twoProcesses(t testing.TB) (a, b *disk) {
	dir := t.TempDir()
	return anotherProcess(t, dir, diskfs.OS{}), anotherProcess(t, dir, diskfs.OS{})
}

func wantRecord(t testing.TB, s Store, name, want string) {
	t.Helper()
	if got, err := s.Record(name); string(got) != want {
		t.Fatalf("record %s is %q, %v; want %q", name, got, err, want)
	}
}

func TestAProcessSeesWhatAnotherHasSynced(t *testing.T) {
	a, b := twoProcesses(t)
	small, large := content(1, 500), content(2, 200_000)
	if has(t, b, small) {
		t.Fatal("a new cache has an object")
	}
	check(t, errors.Join(put(a, small), put(a, large), a.SetRecord("r", []byte("a")), a.Sync()))
	mustHave(t, b, small, large)
	wantRecord(t, b, "r", "a")

	own, other := b.OutsideChanges(), a.OutsideChanges()
	check(t, errors.Join(b.SetRecord("r", []byte("b")), b.Delete(digestOf(small), digestOf(large)), b.Sync()))
	wantRecord(t, a, "r", "b")
	if has(t, a, small) || has(t, a, large) {
		t.Error("a deleted object is still there")
	}
	if b.OutsideChanges() != own || a.OutsideChanges() == other {
		t.Error("a commit must count as an outside change for the other process, and only for that")
	}
	check(t, errors.Join(a.catalog.Rewrite(), put(a, small), a.Sync(), b.Sync()))
	mustHave(t, b, small)
	mustBeSound(t, b)
}

// Readers take no lock, so this has them race with commits and with new files.
func TestProcessesNeverMissAnObjectOrLoseAnUpdate(t *testing.T) {
	const writers, steps = 3, 40
	dir := t.TempDir()
	reader := anotherProcess(t, dir, diskfs.OS{})
	var lasting [][]byte
	for i := range 200 {
		lasting = append(lasting, content(i, 700))
		check(t, put(reader, lasting[i]))
	}
	check(t, reader.Sync())
	var wg sync.WaitGroup
	defer wg.Wait()
	var finished atomic.Int32
	for w := range writers {
		s := anotherProcess(t, dir, diskfs.OS{})
		wg.Go(func() {
			defer finished.Add(1)
			for n := range steps {
				word := fmt.Appendf(nil, "<%d.%d>", w, n)
				err := errors.Join(put(s, content(w*steps+n, 9000)), s.Delete(digestOf(content(w*steps+n-1, 9000))), s.UpdateRecord("all", func(old []byte) []byte {
					return append(bytes.ReplaceAll(old, word, nil), word...)
				}), s.Sync())
				if n%16 == w {
					err = errors.Join(err, s.catalog.Rewrite())
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for finished.Load() < writers {
		mustHave(t, reader, lasting...)
		if list, err := reader.List(); err != nil || len(list) < len(lasting) {
			t.Fatalf("List gave %d objects, %v", len(list), err)
		}
	}
	mustBeSound(t, reader)
	if all, _ := reader.Record("all"); bytes.Count(all, []byte("<")) != writers*steps {
		t.Errorf("updates were lost: %s", all)
	}
}

// The workload stops ahead of each of its changes to the disk, and its fake clock with it.
// Meanwhile a second process works, on a clock of its own that makes waiting instant.
func TestAProcessSuspendedAtAnyPointBlocksNobodyAndLosesNothing(t *testing.T) {
	testenv.Slow(t)
	const stride = 12 // a process that is overtaken at every step gives up
	takeovers := 0
	for offset := range stride {
		dir, ops := t.TempDir(), 0
		suspended, resume, done := make(chan string), make(chan struct{}), make(chan struct{})
		fsys := newFaultFS(func(op string) error {
			ops++
			if ops%stride == offset {
				suspended <- op
				<-resume
			}
			return nil
		})
		go func() {
			defer close(done)
			t.Run("first", func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					first := anotherProcess(t, dir, fsys)
					for n := range 6 {
						check(t, runStep(first, n))
						if n == 3 {
							check(t, first.catalog.Rewrite())
						}
					}
					first.refs = 0 // Close would hold this process's list of stores while it is suspended
					check(t, first.shutDown())
				})
			})
		}()
		var stored [][]byte
		for running := true; running; {
			select {
			case <-done:
				running = false
			case op := <-suspended:
				stored = append(stored, content(100+len(stored), 300), content(100+len(stored), 70_000))
				t.Run(fmt.Sprint(offset, "/", op), func(t *testing.T) {
					synctest.Test(t, func(t *testing.T) {
						start, second := time.Now(), anotherProcess(t, dir, diskfs.OS{})
						check(t, errors.Join(put(second, stored[len(stored)-2]), put(second, stored[len(stored)-1]), second.Sync()))
						mustHave(t, second, stored...)
						check(t, second.Close())
						if waited := time.Since(start); waited > 5*time.Second {
							t.Errorf("it waited %v", waited)
						} else if waited > time.Second {
							takeovers++
						}
					})
				})
				resume <- struct{}{}
			}
		}
		s := openAt(t, dir)
		mustHave(t, s, stored...)
		check(t, s.Close())
		checkAfterCrash(t, dir, 5)
	}
	if takeovers == 0 {
		t.Error("no process was suspended while it held the catalogue")
	}
}

func TestDeleteSparesWhatAnotherProcessUses(t *testing.T) {
	for _, size := range []int{500, 200_000} {
		a, b := twoProcesses(t)
		marked, late, unused := content(1, size), content(2, 600), content(3, size)
		check(t, errors.Join(put(a, marked), put(a, late), put(a, unused), a.Sync()))
		a.MarkInUse([]Digest{digestOf(marked)})
		check(t, errors.Join(b.Delete(digestOf(marked), digestOf(unused)), b.Sync(), b.Delete(digestOf(late))))

		// A use that begins between a deletion and its commit.
		a.MarkInUse([]Digest{digestOf(late)})
		check(t, a.Sync())
		found := has(t, a, late)
		check(t, b.Sync())
		if has(t, a, late) != found {
			t.Error("an object went after it had been marked and found")
		}
		mustHave(t, b, marked)
		if has(t, a, unused) {
			t.Error("an unused object has stayed")
		}
		check(t, errors.Join(a.Close(), b.Delete(digestOf(marked))))
		if has(t, b, marked) {
			t.Error("a process that has gone still protects an object")
		}
	}
}

func TestARecordStaysWhileAnotherProcessUsesWhatItIsAbout(t *testing.T) {
	a, b := twoProcesses(t)
	used, unused := Digest{1}, Digest{4}
	check(t, errors.Join(a.SetRecord("used", []byte("1")), a.SetRecord("unused", []byte("2")), a.Sync(), b.Sync()))
	check(t, errors.Join(b.DeleteUnusedRecord("used", unused, used), b.DeleteUnusedRecord("unused", unused)))
	a.MarkInUse([]Digest{used}) // between the deletion and its commit
	check(t, a.Sync())
	_, before := a.Record("used")
	check(t, b.Sync())
	if _, after := a.Record("used"); (after == nil) != (before == nil) {
		t.Errorf("a record went after its object had been marked: %v", after)
	}
	if _, err := a.Record("unused"); !errors.Is(err, ErrMissing) {
		t.Errorf("a record about an unused object: %v", err)
	}
}

func TestAReservationLastsUntilItsWritesAreVisible(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := twoProcesses(t)
		defer a.MarkInUse([]Digest{{1}})()
		release := a.Reserve(1000)
		a.Reserve(1000)
		check(t, put(a, content(1, 1000)))
		release()
		want := func(bytes int64) {
			t.Helper()
			synctest.Wait()
			if own, seen := a.ReservedByOthers(), b.ReservedByOthers(); own != 0 || seen != bytes {
				t.Errorf("the processes see %d and %d bytes reserved, want 0 and %d", own, seen, bytes)
			}
		}
		want(2000)
		check(t, a.Sync())
		want(1000)
		check(t, a.Close())
		want(0)
	})
}

func TestAPathOutlastsWhatAnotherProcessDoes(t *testing.T) {
	a, b := twoProcesses(t)
	for _, data := range [][]byte{content(1, 500), content(2, 200_000)} {
		check(t, errors.Join(put(a, data), a.Sync()))
		var paths []string
		for _, s := range []*disk{a, b} {
			o, err := s.Open(digestOf(data))
			check(t, err)
			defer o.Close()
			path, err := o.Path()
			check(t, err)
			paths = append(paths, path)
		}
		check(t, errors.Join(put(b, data), b.Delete(digestOf(data)), a.Delete(digestOf(data))))
		for _, path := range paths {
			if got, err := os.ReadFile(path); !bytes.Equal(got, data) {
				t.Errorf("%s: %d bytes, %v", path, len(got), err)
			}
		}
	}
}

func TestADraftHasOneWriterAmongProcesses(t *testing.T) {
	a, b := twoProcesses(t)
	data := content(1, 300_000)
	key := Key(digestOf(data))
	_, err := b.ListDrafts() // so that what it remembers goes stale
	check(t, err)
	d, err := a.Draft(key, int64(len(data)))
	check(t, err)
	_, err = d.Write(data[:100_000])
	check(t, errors.Join(err, b.DeleteDrafts(key), put(b, data), b.Sync(), d.Close()))
	mustHave(t, a, data)

	d, err = b.Draft(key, int64(len(data)))
	check(t, err)
	if d.Size() != 100_000 {
		t.Errorf("the other process's draft resumed at %d", d.Size())
	}
	check(t, errors.Join(d.Close(), put(b, data), a.Close(), b.Close()))
	for name := range readTree(t, a.root) {
		if dir := filepath.Base(filepath.Dir(name)); slices.Contains([]string{draftsName, locksName, processesName}, dir) {
			t.Errorf("%s is left over", name)
		}
	}
}

// A lock file that has just been made looks like a dead process's until it is locked.
func TestASweepOfLockFilesNeverFailsADraft(t *testing.T) {
	a, b := twoProcesses(t)
	key := Key(digestOf(nil))
	held, err := b.lockDraft(key)
	check(t, err)
	defer held.Remove()
	var sweeper sync.WaitGroup
	defer sweeper.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	sweeper.Go(func() {
		for ctx.Err() == nil {
			b.recoverFromKills()
		}
	})
	for range 3000 {
		d := &diskDraft{store: a, key: key, fileKey: key}
		check(t, d.lockFiles())
		d.lock.Remove()
	}
}

func TestAProcessSuspendedWhileItLooksAtANewcomerDoesNotKeepItOut(t *testing.T) {
	skipIfFilesInUseAreProtected(t)
	newcomer := anotherProcess(t, t.TempDir(), diskfs.OS{})
	check(t, newcomer.makeDir(processesName))
	look, err := diskfs.Share(filepath.Join(newcomer.path(processesName), newcomer.peers.ID()), os.O_RDWR|os.O_CREATE)
	check(t, err)
	defer look.Release()
	check(t, put(newcomer, content(1, 200_000)))
}

func TestOnlyOneProcessHasALease(t *testing.T) {
	a, b := twoProcesses(t)
	data := content(1, 500)
	progress, release, err := a.Lease(t.Context(), Key(digestOf(data)), false, nil)
	if release == nil {
		t.Fatalf("no lease: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	waited := false
	_, next, err := b.Lease(ctx, Key(digestOf(data)), true, func() bool {
		if !waited {
			check(t, put(a, data))
			release()
		}
		waited = true
		progress()
		return false
	})
	if next == nil || !waited {
		t.Fatalf("the second lease: %v; waited: %v", err, waited)
	}
	defer next()
	mustHave(t, b, data)

	// A holder that has given no sign of life for long is passed over.
	stalled, err := b.tryLock(Digest{1}.String() + ".0")
	past := time.Now().Add(-time.Minute)
	check(t, errors.Join(err, os.Chtimes(b.lockPath(Digest{1}.String()+".0"), past, past)))
	defer stalled.Remove()
	_, next, err = a.Lease(ctx, Key{1}, false, func() bool { cancel(); return false })
	if next == nil {
		t.Fatalf("it waited for a stalled holder: %v", err)
	}
	next()
}

// The holder was killed after it had put its files in place, and before it committed their row.
func TestWhoeverTakesAKilledHoldersLeaseFindsItsFinishedDownload(t *testing.T) {
	large := content(1, 200_000)
	for _, locksSwept := range []bool{false, true} {
		waiter := anotherProcess(t, t.TempDir(), diskfs.OS{})
		check(t, errors.Join(put(waiter, content(2, 200_000)), waiter.Sync(), waiter.makeDir(locksName)))
		if has(t, waiter, large) {
			t.Fatal("the object is there before its download")
		}

		holder, key := anotherProcess(t, t.TempDir(), diskfs.OS{}), digestOf(large)
		check(t, put(holder, large))
		for _, suffix := range []string{"", sumSuffix} {
			check(t, os.Rename(holder.files.name(key)+suffix, waiter.files.name(key)+suffix))
		}
		id := holder.peers.ID()
		for _, left := range []string{waiter.markerPath(id), filepath.Join(waiter.path(processesName), id), waiter.lockPath(key.String() + ".0")} {
			check(t, os.WriteFile(left, nil, 0o666))
		}
		if locksSwept {
			waiter.UsedByOthers()
		}

		_, release, err := waiter.Lease(t.Context(), Key(key), false, nil)
		check(t, err)
		if !has(t, waiter, large) {
			t.Errorf("with locksSwept = %v, the object would be downloaded again", locksSwept)
		}
		release()
	}
}

func TestTheFolderCanBeDeletedAtAnyPoint(t *testing.T) {
	testenv.Slow(t)
	skipIfFilesInUseAreProtected(t)
	for point, reached := 0, true; reached; point++ {
		dir, calls := t.TempDir(), 0
		s := anotherProcess(t, dir, newFaultFS(func(string) error {
			calls++
			if calls == point+1 {
				_ = os.RemoveAll(dir) // a real cleaner also races with the store
			}
			return nil
		}))
		for n := range 3 {
			if err := runStep(s, n); err != nil && !errors.Is(err, ErrMissing) {
				t.Fatalf("point %d, step %d: %v", point, n, err)
			}
		}
		check(t, s.Sync())
		reached = calls > point
		calls = point + 1
		// Whatever it still claims to have is in the folder, where the next run finds it.
		list, err := s.List()
		check(t, errors.Join(err, s.Sync()))
		next := anotherProcess(t, dir, diskfs.OS{})
		for _, e := range list {
			if _, err := get(next, e.Digest); err != nil {
				t.Fatalf("point %d: %v", point, err)
			}
		}
		check(t, errors.Join(runStep(s, 2), s.Close()))
		mustHave(t, next, stepObject(2))
		check(t, next.Close())
	}
}

func TestSyncBringsBackADeletedFolderWithItsSmallObjects(t *testing.T) {
	skipIfFilesInUseAreProtected(t)
	a, b := twoProcesses(t)
	small, large := content(1, 500), content(2, 200_000)
	check(t, errors.Join(put(a, small), put(a, large), a.Sync(), b.Sync()))
	losses := a.Losses()
	check(t, errors.Join(os.RemoveAll(a.root), a.Sync(), b.SetRecord("r", []byte("b")), b.Sync()))
	if list, err := a.List(); err != nil || len(list) != 1 || a.Losses() == losses {
		t.Errorf("List = %v, %v; losses went from %d to %d", list, err, losses, a.Losses())
	}
	next := anotherProcess(t, filepath.Dir(a.root), diskfs.OS{})
	mustHave(t, next, small)
	wantRecord(t, next, "r", "b")
}
