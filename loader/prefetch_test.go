package loader_test

import (
	"context"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

func TestThreeConceptsWithOneObjectCostOneDownload(t *testing.T) {
	eachKind(t, func(w *world, publish func(files)) {
		data := noise(1, 70_000)
		publish(files{"b/x": data, "b/y": data, "b/z": data})
		l := w.open()
		w.ClearLog()
		p := l.Prefetch(loader.Bundles("b"))
		w.must(p.Wait(w.ctx))
		got := p.Progress()
		want := loader.Progress{Planned: true, Done: true, Sized: got.Sized, Bytes: 70_000, Files: 1, TotalFiles: 1}
		if got.Sized {
			want.TotalBytes = 70_000
		}
		equal(w, "progress", got, want)
		equal(w, "sized", got.Sized, w.Name() != "TestThreeConceptsWithOneObjectCostOneDownload/hashless")
		equal(w, "fraction", got.Fraction(), 1)
		equal(w, "requests", len(w.paths("/")), 1)
	})
}

func TestAnEmptyBundleCompletesAndAnUnknownOneFails(t *testing.T) {
	w := newWorld(t)
	w.setIndex(manifest)
	l := w.open()
	p := l.Prefetch(loader.Bundles("empty"))
	w.must(p.Wait(w.ctx))
	equal(t, "fraction", p.Progress().Fraction(), 1)
	err := l.Prefetch(loader.Bundles("cor")).Wait(w.ctx)
	is(t, err, fs.ErrNotExist)
	mentions(t, err, `unknown bundle "cor": did you mean "core"?`)
}

func TestOneFailureDoesNotAbandonTheRest(t *testing.T) {
	w := newWorld(t)
	w.putPlain(files{"a": []byte("a"), "b": []byte("b"), "c": []byte("c")}, true)
	w.Remove(pathOf([]byte("a")))
	w.config.Connections = 1
	l := w.open()
	p := l.Prefetch(loader.Everything())
	is(t, p.Wait(w.ctx), loader.ErrNotOnHost)
	mentions(t, p.Err(), `concept "a"`)
	equal(t, "files done and failed", fmt.Sprint(p.Progress().Files, p.Progress().Failed), "2 1")
	equal(t, "the rest is cached", w.cached(l, loader.Concepts("b", "c")), true)
}

func TestProgressNeverGoesBackAndCallbacksComeInUpdate(t *testing.T) {
	testenv.Slow(t)
	eachKind(t, func(w *world, publish func(files)) {
		publish(files{"a": noise(1, 900_000), "b": prose(2, 900_000), "c": noise(3, 500)})
		l := w.open()
		restart := loadertest.Combine(loadertest.NoValidators(), loadertest.Cut(300_000), loadertest.Trickle(30_000, time.Millisecond))
		w.Script(loadertest.AnyPath, restart, restart, restart, loadertest.IgnoreRange())
		p := l.Prefetch(loader.Everything())
		var last loader.Progress
		ended, inUpdate := 0, false
		p.OnProgress(func(now loader.Progress) {
			if !inUpdate || now.Bytes < last.Bytes || now.Files < last.Files || now.Fraction() < last.Fraction() || now.Fraction() > 1 {
				w.Errorf("from %+v to %+v; in Update: %v", last, now, inUpdate)
			}
			last = now
		})
		p.OnDone(func(err error) { w.must(err); ended++ })
		w.until("the prefetch ends", func() bool {
			inUpdate = true
			l.Update(time.Millisecond)
			inUpdate = false
			return ended > 0
		})
		l.Update(time.Millisecond)
		equal(w, "calls of OnDone", ended, 1)
		equal(w, "the last progress", last, p.Progress())
		equal(w, "fraction", last.Fraction(), 1)
	})
}

func TestPauseClosesTheConnectionAndResumeAsksForTheRest(t *testing.T) {
	w := newWorld(t)
	data := noise(1, 400_000)
	w.putPlain(files{"a": data, "b": []byte("b")}, true)
	l := w.open()
	missing, err := l.Missing(w.ctx, loader.Everything())
	w.must(err)
	equal(t, "missing", missing, loader.Shortfall{Files: 2, Bytes: 400_001})

	gate := w.Hold(pathOf(data), 100_000)
	p := l.Prefetch(loader.Everything())
	w.until("a quarter has arrived", func() bool { return p.Progress().Bytes == 100_001 && p.Progress().Files == 1 })
	p.Pause()
	w.await(gate.Abandoned(), "the connection closes")
	missing, _ = l.Missing(w.ctx, loader.Everything())
	equal(t, "missing", missing, loader.Shortfall{Files: 1, Bytes: 300_000})
	equal(t, "paused, and not done", p.Progress().Paused && !p.Progress().Done, true)

	gate = w.Hold(pathOf(data), 100_000)
	p.Resume()
	w.await(gate.Reached(), "it resumes")
	equal(t, "the range", w.Requests(pathOf(data))[1].Range, "bytes=100000-")
	p.Cancel()
	is(t, p.Wait(w.ctx), context.Canceled)
	w.await(gate.Abandoned(), "the connection closes")
}

// crowd returns a world whose only connection is taken by a download that is held.
func crowd(t *testing.T, priority loader.Priority) (*world, *loader.Loader, *loadertest.Gate) {
	w := newWorld(t)
	w.putPlain(files{"held": noise(0, 200_000), "a": []byte("a"), "b": []byte("b"), "c": []byte("c")}, true)
	w.config.Connections = 1
	l := w.open()
	gate := w.Hold(pathOf(noise(0, 200_000)), 100_000)
	l.Prefetch(loader.Concepts("held"), priority)
	w.until("the connection is taken", func() bool {
		u, _ := l.Usage(w.ctx)
		return u.PartialBytes == 100_000
	})
	w.ClearLog()
	return w, l, gate
}

func TestUrgentHasAReservedSlotAndIgnoresTheLimit(t *testing.T) {
	w, l, _ := crowd(t, loader.Normal)
	l.SetBandwidth(1)
	w.want(l, "a", []byte("a"))
}

func TestTheQueueGoesByPriorityAndASharedTransferTakesTheHighest(t *testing.T) {
	w, l, gate := crowd(t, loader.Normal)
	for i, p := range []struct {
		concept  string
		priority loader.Priority
	}{{"a", loader.Background}, {"b", loader.Background}, {"c", loader.Normal}} {
		l.Prefetch(loader.Concepts(p.concept), p.priority)
		w.until("it is queued", func() bool { return l.Stats().Queued == i+1 })
	}
	queued := countQueued(l)
	raised := inBackground(w.ctx, l, "b", loader.Normal)
	w.until("the second request has joined", func() bool { return queued() == 1 && topOfQueue(l) == "b" })
	gate.Release()
	w.must((<-raised).err)
	w.until("everything is cached", func() bool { return w.cached(l, loader.Everything()) })
	equalLists(t, "order", w.paths("/"), pathOf([]byte("b")), pathOf([]byte("c")), pathOf([]byte("a")))
}

func TestBackgroundGivesUpItsConnectionAndResumesLater(t *testing.T) {
	w, l, gate := crowd(t, loader.Background)
	w.want(l, "a", []byte("a"), loader.Normal)
	w.await(gate.Abandoned(), "the background connection closes")
	w.until("it completes", func() bool { return w.cached(l, loader.Concepts("held")) })
	equal(t, "the range", w.Requests(pathOf(noise(0, 200_000)))[0].Range, "bytes=100000-")
}

func TestBackgroundCanBePaused(t *testing.T) {
	w, l, gate := crowd(t, loader.Background)
	l.PauseBackground(true)
	w.await(gate.Abandoned(), "the connection closes")
	w.must(l.Prefetch(loader.Concepts("a")).Wait(w.ctx))
	equalLists(t, "requests while paused", w.paths("/"), pathOf([]byte("a")))
	l.PauseBackground(false)
	w.until("it completes", func() bool { return w.cached(l, loader.Concepts("held")) })
}

func TestTheBandwidthLimitChangesAtRunTime(t *testing.T) {
	w := newWorld(t)
	w.putPlain(files{"a": noise(1, 4_000_000)}, true)
	w.config.Bandwidth = 1000 // over an hour
	l := w.open()
	p := l.Prefetch(loader.Everything())
	w.until("it has begun", func() bool { return p.Progress().Bytes > 0 })
	w.want(l, "a", noise(1, 4_000_000), loader.Urgent) // joining it lifts the limit

	w.putPlain(files{"b": noise(2, 4_000_000)}, true)
	l.SetBandwidth(0)
	w.must(l.Refresh(w.ctx))
	l.SetBandwidth(1000)
	p = l.Prefetch(loader.Everything())
	w.until("it has begun", func() bool { return p.Progress().Bytes > 0 })
	if p.Progress().Fraction() > 0.5 {
		t.Fatalf("unlimited: %+v", p.Progress())
	}
	l.SetBandwidth(0)
	w.must(p.Wait(w.ctx))
}

func TestLatestOnlyCancelsItsPredecessor(t *testing.T) {
	w := newWorld(t)
	first, second := noise(1, 10_000), noise(2, 10_000)
	w.putPlain(files{"first": first, "second": second, "third": []byte("3")}, true)
	l := w.open()
	slot := loader.LatestOnly("preview")
	gate := w.Hold(pathOf(first), 10)
	pending := inBackground(w.ctx, l, "first", slot)
	w.await(gate.Reached(), "the first is under way")

	scope, next := l.NewScope(), w.Hold(pathOf(second), 10)
	h := loader.Load(scope, "second", text, slot)
	is(t, (<-pending).err, loader.ErrSuperseded)
	w.await(gate.Abandoned(), "its connection closes")
	w.await(next.Reached(), "the second is under way")

	last := loader.Load(scope, "third", text, slot)
	is(t, h.Err(), loader.ErrSuperseded)
	w.await(next.Abandoned(), "its connection closes")
	w.play(l, "the scope is ready", scope.Ready)
	equal(t, "the last", value(last), "3")

	h = loader.Load(scope, "second", text, slot)
	w.play(l, "the second comes after all", func() bool { return value(h) == string(second) })
	equal(t, "a value that had arrived", value(last), "3")
}

func TestDependenciesComeWithTheirConcept(t *testing.T) {
	w := newWorld(t)
	w.publish(files{
		"satchel.toml": []byte("[needs]\nmap = ['tiles']\ntiles = ['image']\n"),
		"map":          []byte("m"), "tiles": []byte("t"), "image": noise(1, 300_000), "other": noise(2, 300_000),
	})
	for name, ask := range map[string]func(*loader.Loader){
		"prefetch": func(l *loader.Loader) { w.must(l.Prefetch(loader.Concepts("map")).Wait(w.ctx)) },
		"handle": func(l *loader.Loader) {
			_, err := loader.Load(l.NewScope(), "map", text).Wait(w.ctx)
			w.must(err)
		},
		"bytes": func(l *loader.Loader) {
			w.want(l, "map", []byte("m"))
			w.until("the dependencies follow", func() bool { return w.cached(l, loader.Concepts("map")) })
		},
	} {
		w.config.CacheDir = t.TempDir()
		l := w.open()
		ask(l)
		equal(t, name+" brings them", w.cached(l, loader.Concepts("tiles", "image")), true)
		equal(t, name+" brings more", w.cached(l, loader.Concepts("other")), false)
	}
}
