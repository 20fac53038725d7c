package loader_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/loader"
)

func TestJobsShareThePoolMostUrgentFirst(t *testing.T) {
	w, l := textWorld(t)
	scope := l.NewScope()
	started, order := make(chan struct{}), make(chan string, 2)
	blocker := loader.Run(scope, func(ctx context.Context) (int, error) {
		close(started)
		<-ctx.Done()
		return 0, nil
	})
	w.await(started, "the worker is taken")
	job := func(name string, p loader.Priority) loader.Handle[string] {
		return loader.Run(scope, func(context.Context) (string, error) { order <- name; return name, nil }, p)
	}
	job("background", loader.Background)
	urgent := job("urgent", loader.Urgent)
	w.until("both wait, and little is spare", func() bool { return l.Stats().Jobs == 3 && l.Spare() < 0.8 })
	blocker.Release()
	w.play(l, "both are done", scope.Ready)
	equalLists(t, "order", []string{<-order, <-order, value(urgent)}, "urgent", "background", "urgent")
}

func TestARepeatingJobIsDoubleBufferedAndOvertakesADecoder(t *testing.T) {
	w, l := textWorld(t, "a", "A")
	scope := l.NewScope()
	loader.Load(scope, "a", loader.NewDecoder(loader.Phases[int, int]{Decode: func(src *loader.Source) (int, error) {
		for src.Yield() == nil { // it would keep the only worker for ever
			runtime.Gosched()
		}
		return 0, nil
	}}))
	w.until("the worker is taken", func() bool { return l.Stats().Jobs == 1 })
	type pair struct{ a, b int }
	r := loader.Repeat(scope, func(next, last *pair) {
		next.a = last.a + 1
		if next.a == 20 {
			panic("enough")
		}
		runtime.Gosched()
		next.b = next.a
	})
	w.play(l, "it has ended", func() bool {
		equal(t, "halves of one result", r.Get().a, r.Get().b)
		return r.Err() != nil
	})
	equal(t, "the last result", r.Get().a, 19)
	mentions(t, r.Err(), "enough")
}

func TestAJobThatWaitsLeavesItsWorkerToOthers(t *testing.T) {
	w, l := textWorld(t, "a", "A", "slow", "S")
	scope, gate := l.NewScope(), w.Hold(pathOf([]byte("S")), -1)
	job := loader.Run(scope, func(ctx context.Context) (string, error) {
		first, err := loader.Load(scope, "a", text).Wait(ctx)
		second, secondErr := l.Bytes(ctx, "slow")
		return first + string(second), errors.Join(err, secondErr)
	})
	w.await(gate.Reached(), "the job waits for a download")
	_, err := loader.Run(scope, func(context.Context) (bool, error) { return true, nil }).Wait(w.ctx)
	w.must(err)
	gate.Release()
	got, err := job.Wait(w.ctx)
	w.must(err)
	equal(t, "the result", got, "AS")
}

func TestSlowRepeatingJobsDoNotStopLoading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, err := loader.Open(loader.Config{Workers: 1, Baked: fstest.MapFS{
			"index.json": {Data: []byte(`[{"concept": "a", "concrete-asset": "a.txt"}]`)}, "a.txt": {Data: []byte("a")},
		}})
		is(t, err, nil)
		defer l.Close()
		scope := l.NewScope()
		for range 3 {
			loader.Repeat(scope, func(_, _ *int) { time.Sleep(20 * time.Millisecond) })
		}
		for tick := range 60 {
			if tick == 10 {
				loader.Load(scope, "a", text)
			}
			l.Update(time.Millisecond)
			time.Sleep(time.Second / 60)
		}
		equal(t, "it is loaded", scope.Ready(), true)
	})
}

func TestAJobThatFailsOfflineIsNotRunAgainUnasked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newQuietHost(`[]`).open(t, nil)
		var runs atomic.Int32
		loader.Run(l.NewScope(), func(context.Context) (int32, error) { return runs.Add(1), loader.ErrOffline })
		time.Sleep(time.Hour)
		equal(t, "runs", runs.Load(), 1)
	})
}

func TestDecodersThatShareALockDoNotDeadlockOverTheWorker(t *testing.T) {
	w, l := textWorld(t, "a", "A", "b", "B", "palette", "P")
	var once sync.Once
	var entered atomic.Int32
	gate := w.Hold(pathOf([]byte("P")), -1)
	decoder := loader.NewDecoder(loader.Phases[bool, bool]{Decode: func(src *loader.Source) (_ bool, err error) {
		entered.Add(1)
		once.Do(func() { _, err = l.Bytes(src.Context(), "palette") })
		return true, err
	}})
	scope := l.NewScope()
	loader.Load(scope, "a", decoder)
	loader.Load(scope, "b", decoder)
	w.until("one has the lock and the other the worker", func() bool { return entered.Load() == 2 })
	gate.Release()
	w.play(l, "both are ready", scope.Ready)
}
