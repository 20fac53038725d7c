//go:build !js

package cache

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/testenv"
)

// The crash campaigns share one workload. Each step stores an object, every
// fourth deletes an earlier one, and a record names the last finished step.
const workloadSteps = 9

func stepObject(n int) []byte { return content(n, []int{70_000, 900, 140_000, 20, 9000}[n%5]) }

func runStep(s Store, n int) error {
	if err := put(s, stepObject(n)); err != nil {
		return err
	}
	if n%4 == 3 {
		if err := s.Delete(digestOf(stepObject(n - 3))); err != nil {
			return err
		}
	}
	if n%3 == 1 {
		d, err := s.Draft(Key{1}, -1)
		if err != nil {
			return err
		}
		err = d.Reset(strconv.Itoa(n))
		for piece := range slices.Chunk(content(n, 150_000), 50_000) {
			if err == nil {
				_, err = d.Write(piece)
			}
		}
		if err = errors.Join(err, d.Close()); err != nil {
			return err
		}
	}
	if err := s.SetRecord("step", []byte(strconv.Itoa(n))); err != nil || n%3 != 2 {
		return err
	}
	return s.Sync()
}

func lastStep(s Store) int {
	value, err := s.Record("step")
	if err != nil {
		return -1
	}
	n, _ := strconv.Atoi(string(value))
	return n
}

// checkAfterCrash checks that the store holds every step up to one that is no
// earlier than the last that Sync acknowledged, and no damage.
func checkAfterCrash(t *testing.T, dir string, synced int) {
	t.Helper()
	s := openAt(t, dir)
	last := lastStep(s)
	if last < synced {
		t.Fatalf("the store is at step %d, but step %d was synced", last, synced)
	}
	for n := 0; n <= last; n++ {
		// The step after the last may have got as far as its deletion.
		if want := n%4 != 0 || n+3 > last; has(t, s, stepObject(n)) != want && (n%4 != 0 || n+3 != last+1) {
			t.Fatalf("at step %d: object %d is present: %v", last, n, !want)
		}
	}
	d, err := s.Draft(Key{1}, -1)
	check(t, err)
	kept, err := io.ReadAll(io.NewSectionReader(d, 0, d.Size()))
	check(t, err)
	n, _ := strconv.Atoi(d.Note())
	if !bytes.HasPrefix(content(n, 150_000), kept) {
		t.Fatalf("the draft's %d bytes do not go with its note %q", len(kept), d.Note())
	}
	check(t, d.Close())
	mustBeSound(t, s)
	check(t, s.Close())
}

var children = map[string]func(dir string) error{
	"steps": func(dir string) error {
		fmt.Println(-1)
		s, err := Open(dir)
		if err != nil {
			return err
		}
		for n := lastStep(s) + 1; ; n++ {
			if err := runStep(s, n); err != nil {
				return err
			}
			if n%3 == 2 {
				fmt.Println(n)
			}
		}
	},
	"run": func(dir string) error {
		s, err := Open(dir)
		if err != nil {
			return err
		}
		defer s.BeginRun("game")(true)
		fmt.Println("running")
		_, err = os.Stdin.Read(make([]byte, 1))
		return err
	},
	"hold": func(dir string) error {
		s, err := Open(dir)
		if err != nil {
			return err
		}
		d, err := s.Draft(Key{2}, 1<<20)
		if err != nil {
			return err
		}
		for piece := range slices.Chunk(content(1, 1<<20)[:200_003], 1400) {
			if _, err := d.Write(piece); err != nil {
				return err
			}
		}
		if err := put(s, content(2, 100_000)); err != nil {
			return err
		}
		fmt.Println("ready")
		_, err = io.Copy(io.Discard, os.Stdin)
		return errors.Join(err, s.Close())
	},
}

func TestAKillLosesNothingThatWasSynced(t *testing.T) {
	testenv.Slow(t)
	rng := rand.New(rand.NewPCG(1, 1))
	var dir string
	for round := range rounds(24) {
		if round%4 == 0 {
			dir = t.TempDir()
		}
		kill, output := child(t, "steps", dir)
		output.Scan()
		time.AfterFunc(time.Duration(rng.IntN(40_000))*time.Microsecond, kill)
		synced := -1
		for output.Scan() {
			var err error
			if synced, err = strconv.Atoi(output.Text()); err != nil {
				t.Fatal(output.Text())
			}
		}
		kill()
		checkAfterCrash(t, dir, synced)
	}
}

func TestAKillKeepsEveryWrittenByteForAnotherProcess(t *testing.T) {
	dir := t.TempDir()
	kill, output := child(t, "hold", dir)
	if output.Scan(); output.Text() != "ready" {
		t.Fatal(output.Text())
	}
	s := openAt(t, dir)
	check(t, s.DeleteDrafts(Key{2})) // which spares the draft of a living process
	kill()
	_, err := s.List() // which finds the large file, if the kill came before its commit
	check(t, err)
	mustHave(t, s, content(2, 100_000))
	d, err := s.Draft(Key{2}, 1<<20)
	check(t, err)
	defer d.Close()
	if d.Size() != 200_003 {
		t.Fatalf("resumed at %d", d.Size())
	}
	_, err = d.Write(content(1, 1<<20)[200_003:])
	check(t, err)
	_, err = d.Commit(digestOf(content(1, 1<<20)))
	check(t, err)
}

func TestAPowerCutAtAnyPointLosesNothingThatWasSynced(t *testing.T) {
	testenv.Slow(t)
	type cut struct {
		op     string
		synced int
		files  map[string][]byte
	}
	for round := range rounds(1) {
		rng := rand.New(rand.NewPCG(2, uint64(round)))
		dir, err := filepath.EvalSymlinks(t.TempDir())
		check(t, err)
		var cuts []cut
		var synced atomic.Int64
		synced.Store(-1)
		var fsys *faultFS
		fsys = newFaultFS(func(op string) error {
			cuts = append(cuts, cut{op, int(synced.Load()), fsys.cutPower(rng, dir)})
			return nil
		})
		s := openOn(t, dir, fsys)
		for n := range workloadSteps {
			if check(t, runStep(s, n)); n%3 == 2 {
				synced.Store(int64(n))
			}
			if n == 5 { // a rebuild is cut at every point too
				check(t, s.catalog.Rewrite())
			}
		}
		check(t, s.Close())
		check(t, fsys.before("end"))
		for i, c := range cuts {
			t.Run(fmt.Sprint(round, "/", i, "/", c.op), func(t *testing.T) {
				dir := t.TempDir()
				writeTree(t, dir, c.files)
				checkAfterCrash(t, dir, c.synced)
			})
		}
	}
}

func TestAnErrorAtAnyPointIsSurvivedWithoutReopening(t *testing.T) {
	testenv.Slow(t)
	for point, reached := 0, true; reached; point++ {
		t.Run(strconv.Itoa(point), func(t *testing.T) {
			dir, calls := t.TempDir(), 0
			s := openOn(t, dir, newFaultFS(func(op string) error {
				if calls++; calls == point+1 {
					return &os.PathError{Op: op, Path: "injected", Err: syscall.EIO}
				}
				return nil
			}))
			for n := range 6 {
				if err := runStep(s, n); err != nil {
					if !errors.Is(err, syscall.EIO) {
						t.Errorf("step %d hides the cause: %v", n, err)
					}
					check(t, s.Sync())
					check(t, runStep(s, n))
				}
			}
			if err := s.Close(); err != nil && !errors.Is(err, syscall.EIO) {
				t.Error(err)
			}
			reached = calls > point
			checkAfterCrash(t, dir, 5)
		})
		reached = reached && !t.Failed() && point < 1000
	}
}
