package loader_test

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/loader"
)

func TestJobsShareThePoolMostUrgentFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := quietTexts().open(t, nil)
		scope, order := l.NewScope(), make(chan string, 2)
		blocker := loader.Run(scope, func(ctx context.Context) (int, error) {
			<-ctx.Done()
			return 0, nil
		})
		synctest.Wait()
		job := func(name string, p loader.Priority) loader.Handle[string] {
			return loader.Run(scope, func(context.Context) (string, error) { order <- name; return name, nil }, p)
		}
		job("background", loader.Background)
		urgent := job("urgent", loader.Urgent)
		playFor(l, time.Minute)
		equal(t, "jobs", l.Stats().Jobs, 3)
		equal(t, "nothing is spare", l.Spare() < 0.01, true)
		blocker.Release()
		playFor(l, 0)
		equalLists(t, "order", []string{<-order, <-order, value(urgent)}, "urgent", "background", "urgent")
	})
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
	synctest.Test(t, func(t *testing.T) {
		host := quietTexts("a", "A", "b", "B", "palette", "P")
		host.slowDown("/P", time.Second)
		l := host.open(t, nil)
		lock := make(chan struct{}, 1) // the fake clock would stand still while a decoder waited for a sync.Mutex
		decoder := loader.NewDecoder(loader.Phases[[]byte, []byte]{Decode: func(src *loader.Source) ([]byte, error) {
			lock <- struct{}{}
			defer func() { <-lock }()
			return l.Bytes(src.Context(), "palette")
		}})
		scope := l.NewScope()
		loader.Load(scope, "a", decoder)
		loader.Load(scope, "b", decoder)
		playFor(l, time.Minute)
		equal(t, "both are ready", scope.Ready(), true)
	})
}
