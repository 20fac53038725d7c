package loader_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/loader"
)

// recordEvents makes a world's loaders report to a list, which is whole once they have closed.
func (w *world) recordEvents() *[]loader.Event {
	var events []loader.Event
	w.config.OnEvent = func(e loader.Event) { events = append(events, e) }
	return &events
}

func TestEventsSayWhatWasLoadedAndWhatFailed(t *testing.T) {
	w := newWorld(t)
	content := withCore(1)
	content["lazy/broken"] = []byte("broken")
	w.publish(content)
	w.config.Baked = w.bake(false)
	events := w.recordEvents()
	l := w.open()
	w.must(l.Prefetch(loader.Concepts("kept/a", "lazy/broken")).Wait(w.ctx))
	for _, concept := range []string{"menu/text", "kept/a", "kept/b", "typo"} {
		_, _ = l.Bytes(w.ctx, concept)
	}
	_, _ = loader.Load(l.NewScope(), "lazy/broken", text).Wait(w.ctx)
	l.SetOffline(true)
	for _, language := range []string{"ja", "de"} {
		w.must(l.SetProfile(loader.Profile{Language: language}))
		w.want(l, "menu/text", []byte("play 1"))
	}
	is(t, l.Refresh(w.ctx), loader.ErrOffline)
	w.must(l.Close())

	var got []string
	for _, e := range *events {
		switch e := e.(type) {
		case loader.LoadEvent:
			got = append(got, fmt.Sprintf("%s: %d bytes, %s", e.Concept, e.Bytes, e.From))
		case loader.FallbackEvent:
			got = append(got, fmt.Sprintf("%s in %s, offline %t", e.Concept, e.Variant["language"], errors.Is(e.Err, loader.ErrOffline)))
		case loader.FailureEvent:
			if e.Concept == "menu/text" {
				continue // the background download of the new language's core may fail before Close, or not
			}
			got = append(got, fmt.Sprintf("%q failed, unknown %t", e.Concept, errors.Is(e.Err, fs.ErrNotExist)))
		case loader.IndexEvent:
			got = append(got, fmt.Sprintf("release %d %s", e.Sequence, e.Change))
		}
	}
	equalLists(t, "the events", slices.Compact(got), "release 1 activated",
		"menu/text: 6 bytes, baked", "kept/a: 8 bytes, cache", "kept/b: 8 bytes, network", `"typo" failed, unknown true`,
		"lazy/broken: 6 bytes, cache", `"lazy/broken" failed, unknown false`,
		"menu/text in en, offline false", "menu/text: 6 bytes, baked", "menu/text in en, offline true", "menu/text: 6 bytes, baked",
		`"" failed, unknown false`)
}

func TestALoadsWaitIncludesTheIndexAndASlowObserverHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, waits := newQuietHost(indexOfA("a")), make(chan time.Duration, 1)
		host.set("/a", "a")
		host.delay = func(string) time.Duration { return time.Second }
		host.config.OnEvent = func(e loader.Event) {
			time.Sleep(time.Minute)
			if load, ok := e.(loader.LoadEvent); ok {
				waits <- load.Wait
			}
		}
		start := time.Now()
		_, err := host.start(t, nil).Bytes(t.Context(), "a")
		is(t, err, nil)
		equal(t, "the call's time", time.Since(start), 2*time.Second)
		equal(t, "the event's wait", <-waits, 2*time.Second)
	})
}

func TestAStreamThatCannotGoOnGivesOneEvent(t *testing.T) {
	w, data := newWorld(t), noise(1, 8<<20)
	w.publishBig(data)
	events := w.recordEvents()
	l := w.open()
	f := w.stream(l)
	l.SetOffline(true)
	for range 3 {
		_, err := f.ReadAt(make([]byte, 1), 7<<20)
		is(t, err, loader.ErrOffline)
	}
	l.SetOffline(false)
	w.wantRest(f, data)
	w.must(l.Close())

	var failed []string
	for _, e := range *events {
		if e, ok := e.(loader.FailureEvent); ok {
			is(t, e.Err, loader.ErrOffline)
			failed = append(failed, e.Concept)
		}
	}
	equalLists(t, "the failures", failed, "big")
}
