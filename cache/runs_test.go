//go:build !js

package cache

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"
)

func TestARunIsDeadOnceItsProcessIsKilled(t *testing.T) {
	dir := t.TempDir()
	kill, output := child(t, "run", dir)
	if output.Scan(); output.Text() != "running" {
		t.Fatal(output.Text())
	}
	s := openAt(t, dir)
	alive := s.TakeDeadRuns("game")
	kill()
	if killed, again := s.TakeDeadRuns("game"), s.TakeDeadRuns("game"); alive != 0 || killed != 1 || again != 0 {
		t.Errorf("%d dead runs while it lived, %d after the kill, and then %d", alive, killed, again)
	}
}

func TestRacingProcessesCountEachDeadRunOnce(t *testing.T) {
	const runs = 600
	a, b := twoProcesses(t)
	var dead atomic.Int64
	var done atomic.Bool
	var takers sync.WaitGroup
	for _, s := range []Store{a, b} {
		takers.Go(func() {
			for last := false; !last; {
				last = done.Load()
				dead.Add(int64(s.TakeDeadRuns("game")))
			}
		})
	}
	for n := range runs {
		a.BeginRun("game")(n%3 != 0)
	}
	done.Store(true)
	takers.Wait()
	if left, _ := os.ReadDir(a.path(runsName)); dead.Load() != runs/3 || len(left) != 0 {
		t.Errorf("counted %d dead runs of %d, and left %d notes", dead.Load(), runs/3, len(left))
	}
}

func BenchmarkRunNotes(b *testing.B) {
	s := openAt(b, b.TempDir())
	for b.Loop() {
		s.TakeDeadRuns("game")
		s.BeginRun("game")(true)
	}
}
