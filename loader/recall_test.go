package loader_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

// TestGameProcess is a game for the tests below, which run it as a process. It reads its
// configuration as it starts, and panics at a bad one.
func TestGameProcess(t *testing.T) {
	url, style := os.Getenv("GAME_URL"), os.Getenv("GAME_STYLE")
	if url == "" {
		t.Skip("other tests run this one as a process")
	}
	c := loader.Config{IndexURL: url, CacheDir: os.Getenv("GAME_CACHE"), RequireConfirmation: style == "confirms"}
	if style == "manual" {
		c.Activation = loader.Manual
	}
	if dir := os.Getenv("GAME_BAKED"); dir != "" {
		c.Baked = os.DirFS(dir)
	}
	l, err := loader.Open(c)
	is(t, err, nil)
	if style == "sets its language" {
		is(t, l.SetProfile(loader.Profile{Language: "eo"}), nil)
	}
	if style != "never closes" {
		defer l.Close()
	}
	config, err := l.Bytes(t.Context(), "config")
	if style == "cached files" {
		config, err = fs.ReadFile(l.CachedFS(), "config")
	}
	is(t, err, nil)
	fmt.Printf("[%s]\n", config)
	if strings.HasPrefix(string(config), "bad") {
		if style == "returns a decoder's error" {
			_, _ = loader.Load(l.NewScope(), "config", loader.DecodeFunc(func(io.Reader) (int, error) { return 0, fs.ErrInvalid })).Wait(t.Context())
			return
		}
		panic("a bad configuration")
	}
	if style == "quits at once" {
		return
	}
	is(t, l.ConfirmIndex(t.Context()), nil)
	if l.Refresh(t.Context()) == nil { // it plays for long enough to get an update
		if next, ok := l.PendingIndex(); ok {
			is(t, l.Activate(next.ID), nil)
		}
		is(t, l.Prefetch(loader.Concepts("config")).Wait(t.Context()), nil)
	}
}

// launch runs the game once, and returns the configuration that it read.
func (w *world) launch(style string, env ...string) string {
	w.Helper()
	cmd := exec.CommandContext(w.ctx, os.Args[0], "-test.run=^TestGameProcess$")
	cmd.Env = append(append(os.Environ(), env...), "GAME_URL="+w.config.IndexURL, "GAME_CACHE="+w.config.CacheDir, "GAME_STYLE="+style)
	out, _ := cmd.CombinedOutput() // it may crash
	_, rest, _ := strings.Cut(string(out), "[")
	config, _, ok := strings.Cut(rest, "]")
	if !ok {
		w.Fatalf("the game read nothing:\n%s", out)
	}
	return config
}

func (w *world) publishConfig(text string) {
	w.publish(files{"satchel.toml": []byte("core = ['config']"), "config": []byte(text)})
}

// crashWithoutNews launches the game while the host is silent, so that no refresh can end.
func (w *world) crashWithoutNews(style string, env ...string) {
	w.Helper()
	gate := w.Hold("live.json", -1)
	equal(w, "the configuration", w.launch(style, env...)[:3], "bad")
	gate.Release()
	w.Heal()
}

func TestAFixReachesAGameThatCrashesAsItStarts(t *testing.T) {
	testenv.Slow(t)
	for _, style := range []string{"defers Close", "never closes", "manual", "cached files", "sets its language", "returns a decoder's error"} {
		t.Run(style, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.publishConfig("good")
			w.launch(style)
			w.publishConfig("bad")
			w.launch("defers Close") // it downloads the update, and ends well
			w.crashWithoutNews(style)
			w.publishConfig("fixed")
			equal(t, "the configuration", w.launch(style), "fixed")
		})
	}
}

func TestAFixReachesAGameWhoseBakedFilesCrashIt(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t), t.TempDir()
	w.publishConfig("bad")
	w.must(os.CopyFS(dir, w.bake(false)))
	w.crashWithoutNews("defers Close", "GAME_BAKED="+dir)
	w.publishConfig("fixed")
	equal(t, "the configuration", w.launch("defers Close", "GAME_BAKED="+dir), "fixed")
}

func TestAnIndexThatIsNeverConfirmedIsSetAsideOfflineToo(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := newWorld(t)
	w.publishConfig("good")
	w.launch("confirms")
	w.publishConfig("bad")
	w.launch("confirms")
	w.Down()
	var read []string
	for range 5 {
		read = append(read, w.launch("confirms"))
	}
	equalLists(t, "offline", read, "bad", "bad", "bad", "good", "good")
	w.Up()
	equalLists(t, "with the same release on the host", []string{w.launch("confirms"), w.launch("confirms")}, "good", "good")
	w.publishConfig("fixed")
	w.launch("confirms")
	equal(t, "after a newer release", w.launch("confirms"), "fixed")
}

// crash ends a run as a panic does.
func crash(l *loader.Loader) {
	defer func() { _ = recover() }()
	defer l.Close()
	panic("a bad release")
}

// crashBeforeNews starts a run on a store, which crashes before the host has answered.
func (h *quietHost) crashBeforeNews(t *testing.T, store cache.Store) {
	delay := h.delay
	h.slowDown("/index.json", time.Hour)
	l := h.start(t, store)
	synctest.Wait()
	crash(l)
	h.delay = delay
}

func TestOnlyAStartAfterARunThatDiedBeforeItsRefreshWaitsForTheHost(t *testing.T) {
	for lastRun, c := range map[string]struct {
		run  func(*quietHost, *testing.T, cache.Store)
		wait time.Duration
	}{
		"closed":                  {func(h *quietHost, t *testing.T, s cache.Store) { is(t, h.open(t, s).Close(), nil) }, 0},
		"died after its refresh":  {func(h *quietHost, t *testing.T, s cache.Store) { l := h.open(t, s); synctest.Wait(); crash(l) }, 0},
		"died before its refresh": {(*quietHost).crashBeforeNews, 3 * time.Second},
		"is still running": {func(h *quietHost, t *testing.T, s cache.Store) {
			h.slowDown("/index.json", time.Hour)
			h.start(t, s)
			synctest.Wait()
		}, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			host, store := quietTexts("a", "a"), cache.NewMemory()
			l := host.open(t, store)
			is(t, l.Prefetch(loader.Everything()).Wait(t.Context()), nil)
			time.Sleep(time.Minute) // what was survived earlier does not matter
			is(t, l.Close(), nil)
			c.run(host, t, store)

			host.slowDown("/index.json", time.Hour)
			start := time.Now()
			_, err := host.start(t, store).Bytes(t.Context(), "a")
			is(t, err, nil)
			equal(t, "the wait after a run that "+lastRun, time.Since(start), c.wait)
		})
	}
}

func TestAFixServesEvenIfItsKeptContentTakesLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const index = `[{"concept": "config", "concrete-asset": "config%d"}, {"concept": "film", "concrete-asset": "film%[1]d"}]`
		host, store := newQuietHost(fmt.Sprintf(index, 1)), cache.NewMemory()
		for _, name := range []string{"config1", "config2", "film1", "film2"} {
			host.set("/"+name, name)
		}
		l := host.open(t, store)
		is(t, l.Keep(loader.Everything()).Wait(t.Context()), nil)
		is(t, l.Close(), nil)
		host.crashBeforeNews(t, store)

		host.set("/index.json", fmt.Sprintf(index, 2))
		host.delay = func(path string) time.Duration { return map[string]time.Duration{"/film2": 8 * time.Second}[path] }
		var activated atomic.Value
		host.config.OnEvent = func(e loader.Event) {
			if e, ok := e.(loader.IndexEvent); ok {
				activated.Store(e.ID)
			}
		}
		l = host.start(t, store)
		config, err := l.Bytes(t.Context(), "config")
		is(t, err, nil)
		equal(t, "the configuration", string(config), "config2")
		synctest.Wait()
		current, _ := l.Index()
		equal(t, "the index of the last event", fmt.Sprint(activated.Load()), current.ID)
	})
}

func TestCloseWaitsForARefreshThatShortRunsKeepCuttingOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, store := quietTexts("config", "bad"), cache.NewMemory()
		run := func(hostTakes, lasts time.Duration) string {
			host.slowDown("/index.json", hostTakes)
			l, start := host.start(t, store), time.Now()
			config, err := l.Bytes(t.Context(), "config")
			is(t, err, nil)
			time.Sleep(lasts)
			is(t, l.Close(), nil)
			return fmt.Sprintf("%s, waited %v", config, time.Since(start)-lasts)
		}
		host.config.StallTimeout = time.Hour
		run(0, time.Second)
		equalLists(t, "before the fix", []string{run(time.Second, 0), run(time.Hour, 0)}, "bad, waited 0s", "bad, waited 2s")
		host.config.Offline = true
		equal(t, "offline", run(time.Hour, 0), "bad, waited 0s")
		host.config.Offline = false
		host.putText("config", "fixed")
		equalLists(t, "after it", []string{run(time.Second, 0), run(time.Hour, time.Minute)}, "bad, waited 1s", "fixed, waited 0s")
		equalLists(t, "after a long run", []string{run(time.Hour, 0), run(time.Hour, time.Minute)}, "fixed, waited 0s", "fixed, waited 0s")
	})
}

func TestQuittingDuringTheWaitForAFixIsNoSurvival(t *testing.T) {
	w := newWorld(t)
	w.publishConfig("bad")
	w.launch("defers Close")
	w.crashWithoutNews("defers Close")
	gate := w.Hold("live.json", -1)
	w.config.Profile = loader.Profile{} // as the game's
	l := w.start()
	w.await(gate.Reached(), "the refresh")
	w.must(l.Close())
	gate.Release()
	w.Heal()
	w.publishConfig("fixed")
	equal(t, "the configuration", w.launch("defers Close"), "fixed")
}

// published returns the world's files for a quietHost.
func (w *world) published() map[string]string {
	texts, dist := map[string]string{"/index.json": string(w.head())}, os.DirFS(w.out)
	objects, _ := fs.Glob(dist, "objects/*/*")
	for _, path := range objects {
		data, err := fs.ReadFile(dist, path)
		w.must(err)
		texts["/"+path] = string(data)
	}
	return texts
}

func TestAFixIsAwaitedForLongerOnceTheHostHasNamedIt(t *testing.T) {
	for indexTakes, want := range map[time.Duration]string{5 * time.Second: "fixed after 7s", time.Hour: "bad after 15s"} {
		w, host := newWorld(t), newQuietHost("")
		w.publishConfig("bad")
		bad := w.published()
		w.publishConfig("fixed")
		fixed := w.published()
		synctest.Test(t, func(t *testing.T) {
			store := cache.NewMemory()
			host.texts, host.config.StallTimeout = bad, time.Hour
			l := host.open(t, store)
			is(t, l.Prefetch(loader.Everything()).Wait(t.Context()), nil)
			is(t, l.Close(), nil)
			host.crashBeforeNews(t, store)

			host.texts = fixed
			host.delay = func(path string) time.Duration {
				switch {
				case path == "/index.json":
					return 2 * time.Second
				case fixed[path] == "fixed":
					return 0
				}
				return indexTakes
			}
			start := time.Now()
			config, err := host.start(t, store).Bytes(t.Context(), "config")
			is(t, err, nil)
			equal(t, "the configuration", fmt.Sprintf("%s after %v", config, time.Since(start)), want)
		})
	}
}

func TestAnOptionalAssetThatDoesNotDecodeSwitchesNoManualGame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, store := quietTexts("a", "a1", "optional", "broken"), cache.NewMemory()
		host.config.Activation = loader.Manual
		is(t, host.open(t, store).Close(), nil)
		host.putText("a", "a2", "optional", "broken")
		for range 2 {
			l := host.open(t, store)
			_, err := loader.Load(l.NewScope(), "optional", text).Wait(t.Context())
			mentions(t, err, "not a text")
			a, err := l.Bytes(t.Context(), "a")
			is(t, errors.Join(err, l.Close()), nil)
			equal(t, "the content", string(a), "a1")
		}
	})
}

func TestAFixReachesAPlayerWhoOnceRanTheBadReleaseCleanly(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := newWorld(t)
	publish := func(config string, seed uint64) []byte {
		film := noise(seed, 3<<20)
		w.publish(files{"satchel.toml": []byte("core = ['config', 'film']"), "config": []byte(config), "film": film})
		return film
	}
	publish("bad only at the level where the player has saved", 1)
	w.must(w.open().Close())
	w.crashWithoutNews("never closes")
	w.holdObject(publish("fixed", 2))
	equal(t, "the configuration", w.launch("quits at once"), "fixed")
	equal(t, "the configuration of the next launch", w.launch("quits at once"), "fixed")
}
