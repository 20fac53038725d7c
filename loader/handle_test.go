package loader_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// textWorld publishes files of text, and opens a loader with one worker.
func textWorld(t *testing.T, pairs ...string) (*world, *loader.Loader) {
	w := newWorld(t)
	w.putText(pairs...)
	w.config.Workers = 1
	return w, w.open()
}

func (w *world) putText(pairs ...string) {
	content := files{}
	for i := 0; i < len(pairs); i += 2 {
		content[pairs[i]] = []byte(pairs[i+1])
	}
	w.putPlain(content, true)
}

// A counter is a decoder that counts its decodes and its live values.
type counter struct {
	loader.Decoder[*string]
	decodes, live atomic.Int32
}

func newCounter() *counter {
	c := new(counter)
	c.Decoder = loader.NewDecoder(loader.Phases[*string, *string]{
		Decode: func(src *loader.Source) (*string, error) {
			data, err := src.Bytes()
			if err == nil {
				c.decodes.Add(1)
				c.live.Add(1)
			}
			return new(string(data)), err
		},
		Release: func(*string) { c.live.Add(-1) },
		Size:    func(*string) int64 { return 100 },
	})
	return c
}

func TestAHandleChangesOnlyInUpdate(t *testing.T) {
	w, l := textWorld(t, "a", "A")
	scope := l.NewScope()
	h := loader.Load(scope, "a", text).Or("placeholder")
	var seen []string
	h.OnChange(func(value string, _ error) { seen = append(seen, value) })
	got, err := h.Wait(w.ctx)
	w.must(err)
	equal(t, "Wait", got, "A")
	equal(t, "before Update", fmt.Sprint(h.Get()), fmt.Sprint("placeholder", false))
	equal(t, "the scope is ready", scope.Ready(), false)
	w.play(l, "the callback has run", func() bool { return len(seen) > 0 })
	equal(t, "after Update", fmt.Sprint(h.Get()), fmt.Sprint("A", true))
	equalLists(t, "callbacks", seen, "A")
	scope.Close()
	equal(t, "after Close", fmt.Sprint(value(h), h.State()), fmt.Sprint("placeholder", loader.Released))
	is(t, h.Err(), loader.ErrClosed)
}

func TestValuesAreSharedAndReleasedWithTheirLastScope(t *testing.T) {
	w, l := textWorld(t, "a", "same", "b", "same")
	c, other := newCounter(), newCounter()
	first, second := l.NewScope(), l.NewScope()
	a, b := loader.Load(first, "a", c.Decoder), loader.Load(second, "b", c.Decoder)
	apart := loader.Load(second, "a", other.Decoder)
	w.play(l, "both are ready", func() bool { return first.Ready() && second.Ready() })
	equal(t, "one object and decoder share", value(a), value(b))
	equal(t, "another decoder shares", value(a) == value(apart), false)
	equal(t, "decodes", c.decodes.Load(), 1)
	equal(t, "decoded bytes", l.Stats().DecodedBytes, 200)

	first.Close()
	l.Update(time.Second)
	equal(t, "live values", c.live.Load(), 1)
	b.Release()
	equal(t, "live values before Update", c.live.Load(), 1)
	l.Update(time.Second)
	equal(t, "live values", c.live.Load(), 0)
	w.must(l.Close())
	equal(t, "live values after Close", other.live.Load(), 0)
}

func TestTheMemoryBudgetKeepsRecentValues(t *testing.T) {
	w := newWorld(t)
	w.putText("a", "A", "b", "B", "c", "C")
	w.config.MemoryBudget = 250
	l, c := w.open(), newCounter()
	for _, name := range []string{"a", "b", "a", "c", "a", "b"} {
		scope := l.NewScope()
		loader.Load(scope, name, c.Decoder)
		w.play(l, "it is ready", scope.Ready)
		scope.Close()
	}
	l.Update(time.Second)
	equal(t, "decodes: a, b, c, and b again", c.decodes.Load(), 4)
	equal(t, "live values", c.live.Load(), 2)
}

func TestAFinishingPhaseTakesSeveralTicksMostUrgentFirst(t *testing.T) {
	w, l := textWorld(t, "slow", "S", "rush", "R", "dropped", "D")
	var steps, abandoned []string
	var decoded atomic.Int32
	d := loader.NewDecoder(loader.Phases[*[]byte, string]{
		Decode: func(src *loader.Source) (*[]byte, error) {
			data, err := src.Bytes()
			return &data, err
		},
		Finish: func(data *[]byte, tick loader.Tick) (string, bool, error) {
			steps, *data = append(steps, string((*data)[:1])), append(*data, '.')
			tick.Charge(tick.Remaining())
			return string(*data), len(*data) == 4, nil
		},
		Abandon: func(data *[]byte) { abandoned = append(abandoned, string(*data)) },
	})
	scope := l.NewScope()
	load := func(concept string, p loader.Priority) loader.Handle[string] {
		h := loader.Load(scope, concept, d, p)
		n := decoded.Add(1)
		w.until("its worker phase is over", func() bool { return probe.Of(l).Tasks() == int(n) })
		return h
	}
	slow, dropped, rush := load("slow", loader.Background), load("dropped", loader.Background), load("rush", loader.Urgent)
	l.Update(time.Hour)
	equalLists(t, "steps in one tick", steps, "R")
	dropped.Release()
	w.play(l, "both are ready", scope.Ready)
	equalLists(t, "steps", steps, "R", "R", "R", "S", "S", "S")
	equalLists(t, "results", []string{value(rush), value(slow)}, "R...", "S...")
	equalLists(t, "abandoned", abandoned, "D")
}

func TestAPanicFailsOnlyItsHandle(t *testing.T) {
	w, l := textWorld(t, "a", "A")
	scope := l.NewScope()
	decode := func(*loader.Source) (int, error) { return 0, nil }
	for want, d := range map[string]loader.Decoder[int]{
		"decoder panicked: boom": loader.DecodeFunc(func(io.Reader) (int, error) { panic("boom") }),
		"ended its goroutine":    loader.DecodeFunc(func(io.Reader) (int, error) { runtime.Goexit(); return 0, nil }),
		"phase panicked: boom": loader.NewDecoder(loader.Phases[int, int]{Decode: decode,
			Finish: func(int, loader.Tick) (int, bool, error) { panic("boom") }}),
	} {
		h := loader.Load(scope, "a", d)
		w.play(l, "it fails", func() bool { return h.State() == loader.Failed })
		mentions(t, h.Err(), want)
	}
	h := loader.Load(scope, "a", loader.NewDecoder(loader.Phases[int, int]{Decode: decode, Release: func(int) { panic("boom") }}))
	w.play(l, "another is ready", func() bool { return h.State() == loader.Ready })
	w.must(l.Close())
}

func TestAnInterimVariantShowsUntilTheBetterArrives(t *testing.T) {
	w := newWorld(t)
	w.publish(files{"satchel.toml": []byte("[[asset]]\nfiles = '{quality}/*'\n"), "low/a": []byte("low"), "high/a": []byte("high")})
	w.config.Profile.Quality = "low"
	l := w.open()
	w.want(l, "a", []byte("low"))
	w.must(l.SetProfile(loader.Profile{Quality: "high"}))
	gate := w.Hold(loadertest.AnyPath, 1)
	h, plain := loader.Load(l.NewScope(loader.ShowInterim), "a", text), loader.Load(l.NewScope(), "a", text)
	w.play(l, "the interim shows", func() bool { return h.State() == loader.Interim })
	equalLists(t, "values", []string{value(h), value(plain)}, "low", "")
	gate.Release()
	w.play(l, "the better shows", func() bool { return h.State() == loader.Ready })
	equal(t, "value", value(h), "high")
}

func TestAHandleThatFailedOfflineRecoversByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := newQuietHost(`[{"concept": "a", "concrete-asset": "A"}, {"concept": "b", "concrete-asset": "missing/B"}]`)
		host.set("/A", "A")
		l := host.open(t, nil)
		scope := l.NewScope()
		b := loader.Load(scope, "b", text)
		playFor(l, 0)
		is(t, b.Err(), loader.ErrNotOnHost)
		host.broken.Store(new("/"))
		a := loader.Load(scope, "a", text)
		playFor(l, time.Minute)
		is(t, a.Err(), loader.ErrOffline)
		host.set("/missing/B", "B")
		host.broken.Store(nil)
		playFor(l, time.Minute)
		equal(t, "the one that was offline", fmt.Sprint(value(a), a.Err()), "A<nil>")
		equal(t, "the missing one", b.State(), loader.Failed)
		scope.Retry()
		playFor(l, 0)
		equal(t, "Retry brings it", scope.Ready(), true)
	})
}

func TestFocusMovesPrioritiesAndCancels(t *testing.T) {
	w, l := textWorld(t, "west", "the west", "east", "the east", "far", "far away")
	west, east := w.Hold(pathOf([]byte("the west")), 1), w.Hold(pathOf([]byte("the east")), 1)
	scope := l.NewScope()
	h := loader.Load(scope, "west", text)
	scope.Focus([]string{"west"}, []string{"east"})
	w.await(west.Reached(), "west is under way")
	w.await(east.Reached(), "east is under way")
	priorities := func() map[string]string {
		all := map[string]string{}
		for _, d := range probe.Of(l).Downloads(10) {
			all[d.Concept] = d.Priority
		}
		return all
	}
	equal(t, "priorities", fmt.Sprint(priorities()), "map[east:background west:urgent]")

	scope.Focus([]string{"east"}, []string{"far"})
	w.await(west.Abandoned(), "west is cancelled")
	equal(t, "east", priorities()["east"], "urgent")
	east.Release()
	w.until("both are cached", func() bool { return w.cached(l, loader.Concepts("east", "far")) })
	equal(t, "west", h.State(), loader.Pending)

	scope.Focus([]string{"west"}, nil)
	w.play(l, "west comes after all", func() bool { return value(h) == "the west" })
}

func TestAFocusedConceptIsDownloadedThoughItsHandleIsGone(t *testing.T) {
	for name, giveUp := range map[string]func(*loader.Scope, loader.Handle[string]){
		"released": func(_ *loader.Scope, h loader.Handle[string]) { h.Release() },
		"superseded": func(s *loader.Scope, _ loader.Handle[string]) {
			loader.Load(s, "east", text, loader.LatestOnly("slot"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				host := quietTexts("west", "W", "east", "E")
				host.slowDown("/W", time.Second)
				l := host.open(t, nil)
				scope := l.NewScope()
				h := loader.Load(scope, "west", text, loader.LatestOnly("slot"))
				scope.Focus(nil, []string{"west"})
				synctest.Wait()
				giveUp(scope, h)
				time.Sleep(time.Minute)
				cached, err := l.Cached(t.Context(), loader.Concepts("west"))
				is(t, err, nil)
				equal(t, "west is cached", cached, true)
			})
		})
	}
}

func TestARetainedSourceStaysReadable(t *testing.T) {
	w, l := textWorld(t, "music", "la la la")
	stream := loader.NewDecoder(loader.Phases[io.ReaderAt, io.ReaderAt]{Decode: func(src *loader.Source) (io.ReaderAt, error) { return src.Retain(), nil }})
	scope := l.NewScope()
	r, err := loader.Load(scope, "music", stream).Wait(w.ctx)
	w.must(err)
	freed, _ := l.Clear(w.ctx)
	equal(t, "bytes cleared", freed, 0)
	_, err = r.ReadAt(make([]byte, 2), 3)
	w.must(err)
	scope.Close()
	w.until("it is closed", func() bool {
		_, err := r.ReadAt(make([]byte, 2), 3)
		return errors.Is(err, fs.ErrClosed)
	})
}

func TestTheGameLoopsCallsDoNotAllocate(t *testing.T) {
	w, l := textWorld(t, "a", "A")
	scope, now := l.NewScope(), []string{"a"}
	h, p := loader.Load(scope, "a", text), l.Prefetch(loader.Everything())
	w.must(p.Wait(w.ctx))
	scope.Focus(now, nil)
	w.play(l, "it is ready", scope.Ready)
	for name, call := range map[string]func(){
		"Get":      func() { h.Get(); _, _ = h.Err(), h.State() },
		"Update":   func() { l.Update(time.Millisecond) },
		"Progress": func() { _ = p.Progress().Fraction(); scope.Progress(); _ = scope.Err() },
		"Stats":    func() { l.Stats(); l.Spare(); l.Variable("season") },
		"Load":     func() { loader.Load(scope, "a", text, loader.Urgent, loader.LatestOnly("slot")) },
		"Focus":    func() { scope.Focus(now, nil) },
	} {
		equal(t, name+"'s allocations", testing.AllocsPerRun(200, call), 0)
	}
}

func TestAThousandScopesLeaveNothingBehind(t *testing.T) {
	w, l := textWorld(t, "a", "a @b", "b", strings.Repeat("b", 10_000), "c", "c")
	c := newCounter()
	measure := func(rounds int) (heap uint64, goroutines int) {
		for i := range rounds {
			scope := l.NewScope(loader.Follow)
			a, h := loader.Load(scope, "a", nested), loader.Load(scope, "c", c.Decoder)
			loader.Repeat(scope, func(_, _ *int) {})
			if i%4 != 0 { // the rest close while they load
				_, errA := a.Wait(w.ctx)
				_, errC := h.Wait(w.ctx)
				w.must(errors.Join(errA, errC))
			}
			l.Update(time.Second)
			scope.Close()
		}
		w.play(l, "everything is released", func() bool { return c.live.Load() == 0 && l.Stats().Jobs == 0 && l.Stats().DecodedBytes == 0 })
		runtime.GC()
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return m.HeapAlloc, runtime.NumGoroutine()
	}
	heapBefore, goroutinesBefore := measure(100)
	heap, goroutines := measure(1000)
	t.Logf("heap %d to %d, goroutines %d to %d", heapBefore, heap, goroutinesBefore, goroutines)
	if heap > heapBefore+200_000 || goroutines > goroutinesBefore+5 {
		t.Error("they grew")
	}
}

func TestAFinishedValueShowsWhileOthersAreStillFinishing(t *testing.T) {
	w, l := textWorld(t, "a", "A", "b", "B", "c", "C")
	var first string
	greedy := loader.NewDecoder(loader.Phases[[]byte, string]{
		Decode: (*loader.Source).Bytes,
		Finish: func(data []byte, tick loader.Tick) (string, bool, error) {
			tick.Charge(time.Hour)
			first = cmp.Or(first, string(data))
			return string(data), string(data) == first, nil
		},
	})
	scope := l.NewScope()
	for _, name := range []string{"a", "b", "c"} {
		loader.Load(scope, name, greedy)
	}
	w.until("all wait to be finished", func() bool { return probe.Of(l).Tasks() == 3 })
	w.play(l, "the first shows", func() bool {
		ready, _ := scope.Progress()
		return ready == 1
	})
}

func TestASlotDoesNotSupersedeAHandleThatIsWantedAnyway(t *testing.T) {
	w, l := textWorld(t, "a", "A", "b", "B")
	scope := l.NewScope()
	h := loader.Load(scope, "a", text)
	loader.Load(scope, "a", text, loader.LatestOnly("preview"))
	loader.Load(scope, "b", text, loader.LatestOnly("preview"))
	w.play(l, "both are ready", scope.Ready)
	equal(t, "the value", value(h), "A")
}

func TestCallbacksAtEveryTickDoNotStarveAFinishingPhase(t *testing.T) {
	w, l := textWorld(t, "a", "A")
	h := loader.Load(l.NewScope(), "a", loader.NewDecoder(loader.Phases[[]byte, bool]{
		Decode: (*loader.Source).Bytes,
		Finish: func([]byte, loader.Tick) (bool, bool, error) { return true, true, nil },
	}))
	var again func()
	again = func() { probe.Of(l).Post(again) }
	again()
	w.until("it is ready", func() bool {
		l.Update(0)
		return value(h)
	})
}

func TestCachedHandlesWaitForTheirDecodersWithoutGoroutines(t *testing.T) {
	testenv.Slow(t)
	w, content := newWorld(t), files{}
	for i := range 500 {
		content[fmt.Sprint(i)] = fmt.Append(nil, "file ", i)
	}
	w.publish(content)
	w.config.Workers = 1
	l := w.open()
	w.must(l.Prefetch(loader.Everything()).Wait(w.ctx))
	gate, decoded := make(chan struct{}), atomic.Int32{}
	gated := loader.DecodeFunc(func(r io.Reader) ([]byte, error) {
		<-gate
		decoded.Add(1)
		return io.ReadAll(r)
	})
	scope, before, handles := l.NewScope(), runtime.NumGoroutine(), map[string]loader.Handle[[]byte]{}
	for i := range len(content) {
		handles[fmt.Sprint(i)] = loader.Load(scope, fmt.Sprint(i), gated)
	}
	w.until("all wait for the pool", func() bool { return l.Stats().Jobs == len(content) })
	atMost(t, "new goroutines", int64(runtime.NumGoroutine()-before), 100)
	handles["250"].Release()
	delete(handles, "250")
	equal(t, "jobs after a release", l.Stats().Jobs, len(handles))
	close(gate)
	w.play(l, "all are ready", scope.Ready)
	for name, h := range handles {
		equal(t, name, string(value(h)), string(content[name]))
	}
	equal(t, "decoded", int(decoded.Load()), len(handles))
}
