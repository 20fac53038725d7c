package loader_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/loader"
)

func TestWhatFailedInTheBackgroundIsTriedAgainRarely(t *testing.T) {
	const index = `[{"concept": "a", "concrete-asset": "a.txt"}]`
	for name, c := range map[string]struct {
		path, text string
		start      func(*testing.T, *loader.Loader) error
	}{
		"kept content": {"/a.txt", "a", func(t *testing.T, l *loader.Loader) error { return l.Keep(loader.Concepts("a")).Wait(t.Context()) }},
		"a refresh":    {"/index.json", index, func(t *testing.T, l *loader.Loader) error { return l.Refresh(t.Context()) }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				host := newQuietHost(index)
				l := host.open(t, nil)
				host.set(c.path, "")
				equal(t, "it fails", c.start(t, l) != nil, true)
				synctest.Wait()
				equal(t, "requests in the first 20 seconds", host.during(20*time.Second, c.path), 0)
				if n := host.during(24*time.Hour, c.path); n < 16 || n > 56 {
					t.Errorf("%d requests in a day, want about one an hour", n)
				}
				host.set(c.path, c.text)
				equal(t, "requests once the host is well", host.during(24*time.Hour, c.path), 1)
			})
		})
	}
}

func TestAPrefetchGivesUpOnASilentHostButNotForOneSilentFile(t *testing.T) {
	const count = 100
	for silent, unchanged := range map[string]int{"/f0": 1, "/f": count} {
		synctest.Test(t, func(t *testing.T) {
			var names []string
			for i := range count {
				names = append(names, fmt.Sprint("f", i))
			}
			host, store := newQuietHost(`{"bundles": [{"name": "all", "contents": ["`+strings.Join(names, `", "`)+`"]}]}`), cache.NewMemory()
			prefetch := func(text string) loader.Progress {
				for _, name := range names {
					host.set("/"+name, text)
				}
				l := host.open(t, store)
				p := l.Prefetch(loader.Everything())
				is(t, p.Wait(t.Context()), nil)
				is(t, l.Close(), nil)
				return p.Progress()
			}
			prefetch("old")
			host.delay = func(path string) time.Duration {
				if strings.HasPrefix(path, silent) {
					return time.Hour
				}
				return 600 * time.Millisecond
			}
			start := time.Now()
			equal(t, "unchanged files", prefetch("new").Unchanged, unchanged)
			equal(t, "it ends within 10 seconds", time.Since(start) < 10*time.Second, true)
		})
	}
}

func TestAPrefetchThatJoinsASilentDownloadDoesNotWaitItOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, store := newQuietHost(`{"bundles": [{"name": "all", "contents": ["a"]}]}`), cache.NewMemory()
		host.set("/a", "a")
		l := host.open(t, store)
		is(t, errors.Join(l.Prefetch(loader.Everything()).Wait(t.Context()), l.Close()), nil)

		host.delay = func(path string) time.Duration { return map[string]time.Duration{"/a": time.Hour}[path] }
		l, start := host.open(t, store), time.Now()
		_, err := l.Bytes(t.Context(), "a")
		is(t, errors.Join(err, l.Prefetch(loader.Everything()).Wait(t.Context())), nil)
		equal(t, "the wait", time.Since(start), 3750*time.Millisecond)
	})
}

func TestAScopeSaysWhyThereIsNoIndexAndAskingDoesNotPutRecoveryOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := newQuietHost("")
		host.set("/index.json", "")
		host.set("/a", "a")
		l := host.start(t, nil)
		scope := l.NewScope()
		h := loader.Load(scope, "a", loader.DecodeFunc(io.ReadAll))
		for range 10 {
			mentions(t, l.Refresh(t.Context()), "503")
		}
		mentions(t, scope.Err(), "503")
		equal(t, "the state", h.State(), loader.Pending)

		host.set("/index.json", `[{"concept": "a", "concrete-asset": "a"}]`)
		time.Sleep(2 * time.Second)
		l.Update(time.Second)
		equal(t, "the state", h.State(), loader.Ready)
		is(t, scope.Err(), nil)
	})
}

func TestASwapThatTheHostRefusesIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := newQuietHost(`[{"concept": "a", "concrete-asset": "1"}]`)
		host.set("/1", "one")
		l := host.open(t, nil)
		h := loader.Load(l.NewScope(loader.Follow), "a", loader.DecodeFunc(io.ReadAll))
		shownAfter := func(d time.Duration) string {
			time.Sleep(d)
			l.Update(time.Second)
			return string(value(h))
		}
		equal(t, "the value", shownAfter(time.Second), "one")
		host.set("/index.json", `[{"concept": "a", "concrete-asset": "2"}]`)
		is(t, l.Refresh(t.Context()), nil)
		equal(t, "the value", shownAfter(time.Minute), "one")
		host.set("/2", "two")
		equal(t, "the value", shownAfter(time.Minute), "two")
	})
}

func TestAHandleThatTheHostRefusesIsTriedAgainRarelyUnlessItIsOutOfFocus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := newQuietHost(`[{"concept": "a", "concrete-asset": "a"}, {"concept": "b", "concrete-asset": "b"}]`)
		l := host.open(t, nil)
		scope := l.NewScope()
		loader.Load(scope, "a", text)
		loader.Load(scope, "b", text)
		if n := host.during(time.Hour, "/a"); n < 10 || n > 25 {
			t.Errorf("%d requests in an hour, want about one in five minutes", n)
		}
		scope.Focus([]string{"a"}, nil)
		host.set("/a", "a")
		equal(t, "requests out of focus", host.during(time.Hour, "/b"), 0)
		l.Update(time.Second)
		equal(t, "the scope is ready", scope.Ready(), true)
	})
}

func TestARetryThatSucceedsIsNotRepeatedAndNudgesAreFew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, c := newQuietHost(indexOfA("a")), newCounter()
		l := host.open(t, nil)
		loader.Load(l.NewScope(), "a", c.Decoder)
		for range 600 {
			l.SetOffline(false)
			time.Sleep(time.Second / 60)
		}
		if n := l.Stats().Requests; n > 12 {
			t.Errorf("%d requests in 600 ticks", n)
		}
		host.set("/a", "a")
		time.Sleep(time.Hour) // with no Update
		equal(t, "decodes", c.decodes.Load(), 1)
	})
}

func TestAFullDiskCausesNoStormOfRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, disk := quietTexts("a", "one"), newSmallDisk(1<<20)
		l := host.open(t, disk)
		is(t, l.Keep(loader.Everything()).Wait(t.Context()), nil)
		disk.room.Store(0)
		host.putText("a", "two")
		is(t, l.Refresh(t.Context()), loader.ErrDiskFull)
		synctest.Wait()
		before := l.Stats().Requests
		time.Sleep(20 * time.Second)
		equal(t, "requests in the first 20 seconds", l.Stats().Requests, before)
		time.Sleep(time.Hour)
		if n := l.Stats().Requests - before; n < 1 || n > 20 {
			t.Errorf("%d requests in an hour, want a few", n)
		}
		disk.room.Store(1 << 20) // Close saves the new index
	})
}

func TestPlayersDoNotComeBackFromAnOutageInAWave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const players, window = 200, 100 * time.Millisecond
		host := quietTexts("a", "A")
		var scopes []*loader.Scope
		for range players {
			scopes = append(scopes, host.open(t, nil).NewScope())
		}
		returns := make(chan time.Time, players)
		decoder := loader.DecodeFunc(func(io.Reader) (bool, error) { returns <- time.Now(); return true, nil })
		host.broken.Store(new("/"))
		for _, scope := range scopes {
			loader.Load(scope, "a", decoder)
		}
		synctest.Wait()
		host.broken.Store(nil)
		time.Sleep(time.Minute)
		equal(t, "players who are back", len(returns), players)
		var recent []time.Time
		for range players {
			at := <-returns
			recent = append(slices.DeleteFunc(recent, func(old time.Time) bool { return at.Sub(old) > window }), at)
			if len(recent) > players*2/5 {
				t.Fatalf("%d of %d came back within %v", len(recent), players, window)
			}
		}
	})
}
