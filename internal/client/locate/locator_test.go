package locate_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/embedded"
	"github.com/satchel/satchel/internal/client/keeping"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/overrides"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/testing/memhost"
	"github.com/satchel/satchel/transport"
)

// A rig is a locator on a real queue, with a host and a cache that outlast it.
type rig struct {
	*testing.T
	*locate.Locator
	host    *memhost.Host
	cache   *retention.Cache
	changes chan view.Change
}

func withRig(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, host: memhost.New(t), cache: retention.Attach(cache.NewMemory(), ""), changes: make(chan view.Change, 10)}
		t.Cleanup(r.cache.Detach)
		r.startRun(nil)
		test(r)
	})
}

// startRun makes a new locator, as the game's next run would.
func (r *rig) startRun(baked *embedded.Files) {
	group, log, changes := workers.NewGroup(), slog.New(slog.DiscardHandler), new(view.Changes)
	r.Cleanup(func() { <-group.Stop(cache.ErrClosed) })
	changes.Subscribe(func(c view.Change) { r.changes <- c })
	queue := download.NewQueue(download.Options{Host: r.host, Cache: r.cache, Group: group, Log: log, Cores: 1})
	r.Locator = locate.New(locate.Options{Cache: r.cache, Kept: func() (none view.Selection) { return none }, Baked: baked, Downloads: queue, Client: r.host, Group: group, Changes: changes, Events: new(probe.Tracer), Log: log})
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) viewOf(text, language string) *view.View {
	x, err := index.Parse([]byte(text))
	r.must(err)
	return view.New(&view.Snapshot{Index: x, Base: view.BaseOf(memhost.Root)}, view.Setting{Profile: index.Profile{Language: language, Time: time.Now()}})
}

// read checks the content of concept "a", and what the host is asked for meanwhile. It returns the wait.
func (r *rig) read(v *view.View, want string, wantAsked ...string) time.Duration {
	r.Helper()
	before, start := len(r.host.Asked()), time.Now()
	got, err := r.Read(r.Context(), v, "a", locate.Access{Class: transport.Normal})
	synctest.Wait()
	if asked := r.host.Asked()[before:]; err != nil || string(got) != want || !slices.Equal(asked, wantAsked) {
		r.Fatalf("got %q, %v, asking for %q; want %q, asking for %q", got, err, asked, want, wantAsked)
	}
	return time.Since(start)
}

const (
	translated = `[{"concept": "a", "concrete-asset": "{language}"}]`
	manifest   = `{"bundles": [{"name": "all", "contents": ["a", "b", "c"]}]}`
)

var hashed = fmt.Sprintf(`[{"concept": "a", "concrete-asset": "a", "size": 3, "sha256": "%x"}]`, sha256.Sum256([]byte("one")))

func TestOnlyWhatIsNotLocalIsDownloaded(t *testing.T) {
	withRig(t, func(r *rig) {
		r.host.Put("a", "one")
		v := r.viewOf(hashed, "en")
		if _, err := r.Read(r.Context(), v, "a", locate.Access{CachedOnly: true}); !errors.Is(err, cache.ErrMissing) {
			r.Errorf("a read of only the cache gave %v", err)
		}
		r.read(v, "one", "a")
		r.read(v, "one")

		r.must(r.cache.Delete(sha256.Sum256([]byte("one"))))
		baked, err := embedded.Open(fstest.MapFS{"index.json": {}, "any-name": {Data: []byte("one")}}, "")
		r.must(err)
		r.startRun(baked)
		r.read(v, "one")
	})
}

func TestAFallbackThatServedBeforeServesAtOnceWhileABetterOneIsTried(t *testing.T) {
	withRig(t, func(r *rig) {
		r.host.Put("en", "hello")
		r.read(r.viewOf(translated, "fr-CA"), "hello", "fr-CA", "fr", "fr-FR", "en")
		r.read(r.viewOf(translated, "fr-CA"), "hello")

		r.startRun(nil)
		r.host.Put("fr-CA", "allo")
		release, v := r.host.Hold("fr-CA"), r.viewOf(translated, "fr-CA")
		if wait := r.read(v, "hello", "fr-CA"); wait != 0 {
			r.Errorf("the read waited %v", wait)
		}
		release()
		if c := <-r.changes; c != view.Improved {
			r.Errorf("the change is %v", c)
		}
		r.read(v, "allo")
	})
}

func TestASlowVariantIsAnnouncedAsSoonAsItCanReplaceItsStandIn(t *testing.T) {
	withRig(t, func(r *rig) {
		variant := func(language, text string) string {
			return fmt.Sprintf(`{"language": %q, "asset": %[1]q, "size": 5, "sha256": "%x"}`, language, sha256.Sum256([]byte(text)))
		}
		baked, err := embedded.Open(fstest.MapFS{"index.json": {}, "en": {Data: []byte("hello")}}, "")
		r.must(err)
		r.startRun(baked)
		r.host.Put("de", "hallo")
		release, v := r.host.Hold("de"), r.viewOf(`[{"concept": "a", "concrete-asset": [`+variant("en", "hello")+","+variant("de", "hallo")+"]}]", "de")
		r.read(v, "hello", "de")
		release()
		if synctest.Wait(); len(r.changes) != 1 || <-r.changes != view.Improved {
			r.Error("its arrival was not announced")
		}
	})
}

func TestAManifestsFileIsCheckedOnceARunAndStandsInForASilentHost(t *testing.T) {
	withRig(t, func(r *rig) {
		for _, text := range []string{"one", "two"} {
			r.startRun(nil)
			r.host.Put("a", text)
			r.read(r.viewOf(manifest, "en"), text, "a")
			r.read(r.viewOf(manifest, "en"), text)
		}
		r.startRun(nil)
		r.host.Hold("a")
		if wait := r.read(r.viewOf(manifest, "en"), "two", "a"); wait != 750*time.Millisecond {
			r.Errorf("the read waited %v", wait)
		}
	})
}

func TestOneFailureDoesNotStopADownloadOfMany(t *testing.T) {
	withRig(t, func(r *rig) {
		r.host.Put("b", "b")
		r.host.Put("c", "c")
		v := r.viewOf(manifest, "en")
		err := r.Download(r.Context(), transport.Bulk, locate.BatchOptions{}, []string{"a", "b", "c"}, v)
		if failed, ok := errors.AsType[*view.Error](err); !ok || failed.Concept != "a" || !errors.Is(err, transport.ErrNotFound) {
			r.Errorf("got the error %v", err)
		}
		if !r.AllLocal(v, []string{"b", "c"}) || r.AllLocal(v, []string{"a", "b"}) {
			r.Error("it is not just b and c that are local")
		}
	})
}

func TestAnOpenFileAndAnOverrideCannotBeDeleted(t *testing.T) {
	withRig(t, func(r *rig) {
		wantFreed := func(want int64) {
			r.Helper()
			if freed, err := keeping.Clear(r.cache, nil); err != nil || freed != want {
				r.Fatalf("freed %d bytes, %v; want %d", freed, err, want)
			}
		}
		r.host.Put("a", "one")
		v := r.viewOf(hashed, "en")
		v.Overrides = overrides.New(nil, nil)
		f, err := r.Open(r.Context(), v, "a", locate.Access{Class: transport.Normal})
		r.must(err)
		r.must(r.Push(v.Overrides, "a", strings.NewReader("mine")))
		wantFreed(0)
		r.read(v, "mine")
		r.must(r.Push(v.Overrides, "a", nil))
		r.read(v, "one")
		r.must(f.Close())
		wantFreed(7)
	})
}
