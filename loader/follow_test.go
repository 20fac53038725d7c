package loader_test

import (
	"fmt"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/loader"
)

func TestAFollowingScopeSwapsEverythingInOneUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := quietTexts("a", "a1", "b", "b1", "c", "c1", "gone", "g1")
		l := host.open(t, nil)
		scope := l.NewScope(loader.Follow)
		a, b, c, gone := loader.Load(scope, "a", text), loader.Load(scope, "b", text), loader.Load(scope, "c", text), loader.Load(scope, "gone", text)
		playFor(l, 0)
		shown := func() string { return value(a) + value(b) + value(c) + value(gone) }

		host.putText("a", "a2", "b", "b2", "c", "broken", "new", "n2")
		host.broken.Store(new("/b2"))
		is(t, l.Refresh(t.Context()), nil)
		added := loader.Load(scope, "new", text)
		playFor(l, time.Minute)
		is(t, b.Err(), loader.ErrOffline)
		is(t, scope.Err(), loader.ErrOffline)
		equal(t, "values while one is missing", shown(), "a1b1c1g1")

		host.broken.Store(nil)
		l.SetOffline(false)
		time.Sleep(time.Minute)
		for shown() == "a1b1c1g1" && probe.Of(l).Tasks() > 0 {
			l.Update(0)
		}
		equal(t, "values after the first change", shown(), "a2b2c1g1")
		is(t, b.Err(), nil)
		mentions(t, c.Err(), "not a text")
		is(t, gone.Err(), fs.ErrNotExist)

		host.putText("a", "a2", "b", "b2", "c", "c3", "gone", "g1", "new", "n2")
		is(t, l.Refresh(t.Context()), nil)
		playFor(l, 0)
		equal(t, "values after the repair", shown()+value(added), "a2b2c3g1n2")
		is(t, scope.Err(), nil)
	})
}

func TestOnChangeTellsOfAWholeSwapBeforeAnythingIsReleased(t *testing.T) {
	w, l := textWorld(t, "a", "a1", "b", "b1")
	scope, c, held := l.NewScope(loader.Follow), newCounter(), map[string]string{}
	for _, name := range []string{"a", "b"} {
		loader.Load(scope, name, c.Decoder).OnChange(func(value *string, _ error) { held[name] = *value })
	}
	w.play(l, "both are told", func() bool { return len(held) == 2 })
	w.putText("a", "a2", "b", "b2")
	w.must(l.Refresh(w.ctx))
	w.until("a change is told", func() bool {
		l.Update(0)
		return held["a"]+held["b"] != "a1b1"
	})
	equal(t, "what the game holds", held["a"]+held["b"], "a2b2")
	equal(t, "values not yet released", c.live.Load(), 4)
}

func TestPausingTheBackgroundDoesNotHoldASwapUp(t *testing.T) {
	w, l := textWorld(t, "a", "a1")
	scope := l.NewScope(loader.Follow)
	a := loader.Load(scope, "a", text, loader.Background)
	w.play(l, "it is ready", scope.Ready)
	l.PauseBackground(true)
	w.putText("a", "a2")
	w.must(l.Refresh(w.ctx))
	w.play(l, "the swap is made", func() bool { return value(a) == "a2" })
}

func TestOneUpdateShowsEveryValueThatItHasTimeToFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var pairs []string
		for i := range 16 {
			pairs = append(pairs, fmt.Sprint("c", i), fmt.Sprint("text", i))
		}
		l := quietTexts(pairs...).open(t, nil)
		twoPhases := loader.NewDecoder(loader.Phases[[]byte, string]{
			Decode: (*loader.Source).Bytes,
			Finish: func(data []byte, _ loader.Tick) (string, bool, error) { return string(data), true, nil },
		})
		is(t, l.Prefetch(loader.Everything()).Wait(t.Context()), nil)
		scope := l.NewScope()
		for i := range 16 {
			loader.Load(scope, fmt.Sprint("c", i), twoPhases)
		}
		synctest.Wait()
		l.Update(time.Second)
		ready, _ := scope.Progress()
		equal(t, "the values after one Update", ready, 16)
	})
}
