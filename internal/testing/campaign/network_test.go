//go:build !js

package campaign

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// A tally counts events by name. It is safe for concurrent use.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[name]++
}

// report logs the counts, and fails a campaign that has not met everything that it is for.
func (t *tally) report(tb testing.TB, required ...string) {
	tb.Helper()
	for _, name := range slices.Sorted(maps.Keys(t.counts)) {
		tb.Logf("%7d %s", t.counts[name], name)
	}
	for _, name := range required {
		if t.counts[name] == 0 && !tb.Failed() && (*campaign == 0 || *campaign >= 100) {
			tb.Errorf("the campaign had no %s", name)
		}
	}
}

func TestRandomNetworkFaultsEndInTheExactBytes(t *testing.T) {
	// A schedule spends most of its time waiting out stalls and retries.
	hosts := make([]*host, min(rounds(48), 96))
	for i := range hosts {
		hosts[i] = newHost(t)
	}
	var seen tally
	var next atomic.Int64
	var wg sync.WaitGroup
	for _, h := range hosts {
		wg.Go(func() {
			for n := int(next.Add(1)) - 1; n < rounds(96) && !t.Failed(); n = int(next.Add(1)) - 1 {
				play(t, n, func(r *round) { playSchedule(r, h, &seen) })
			}
		})
	}
	wg.Wait()
	seen.report(t, "requests for a pack", "requests for a patch", "requests for a compressed object",
		"requests for a plain object", "requests for an encrypted file", "requests for the index", "outages", "steps that failed until the host healed")
}

// playSchedule installs one release and updates to the next, both under faults.
func playSchedule(r *round, h *host, seen *tally) {
	k, first, bundle := pick(r, built, built, built, locked, locked, hashed, sized, hashless), 1+r.IntN(releases-1), pick(r, bundles...)
	c := h.config(k, "")
	c.StallTimeout, c.Attempts, c.Connections = 250*time.Millisecond, 2+r.IntN(4), pick(r, 0, 1, 4)
	var l *loader.Loader
	kept := false
	for release := first; release <= first+1; release++ {
		h.publish(k, release)
		h.scriptFaults(r, k, 100, 5_000, 100_000)
		outage := h.maybeGoDown(r.fork(), seen)
		if l == nil {
			l = r.open(c)
		}
		how := r.IntN(3)
		step := func() (err error) {
			err = errors.Join(l.Refresh(r.ctx), k.unlock(r.ctx, l))
			switch how {
			case 0:
				err = errors.Join(err, l.Prefetch(loader.Bundles(bundle)).Wait(r.ctx))
			case 1:
				keepErr := l.Keep(loader.Bundles(bundle)).Wait(r.ctx)
				err, kept = errors.Join(err, keepErr), kept || keepErr == nil
			}
			if kept || how != 2 && err == nil {
				_, missing := r.read(l.CachedFS(), members(bundle))
				r.must("read what was acknowledged", missing)
			}
			_, readErr := r.read(l.FS(), members(bundle))
			return errors.Join(err, readErr)
		}
		err := step()
		outage()
		h.Heal()
		if err != nil {
			seen.add("steps that failed until the host healed")
		}
		r.eventually(fmt.Sprintf("release %d (%s) on a healed host", release, k), step)
		r.want("on a healed host", l, release, members(bundle))
	}
	r.must("close", l.Close())
	for _, request := range h.Requests(loadertest.AnyPath) {
		if request.Method == http.MethodGet {
			seen.add("requests for " + formOf(request.Path))
		}
	}
	h.ClearLog()
	seen.add("schedules")
}

func formOf(name string) string {
	switch {
	case name == "/"+indexPath:
		return "the index"
	case strings.Contains(name, "pack"):
		return "a pack"
	case strings.Contains(name, "patch"):
		return "a patch"
	case path.Ext(name) == ".locked":
		return "an encrypted file"
	case path.Ext(name) == ".zst":
		return "a compressed object"
	}
	return "a plain object"
}

// scriptFaults adds lies to the faults that a client can survive, but only those that
// this kind of index lets it see through. sizes must suit the assets, since a host that
// trickles sends a quarter of one of them each millisecond.
func (h *host) scriptFaults(r *round, k kind, sizes ...int64) {
	script := func(n int, size int64, canCheckBytes, canCheckSize bool) []loadertest.Fault {
		faults := loadertest.RandomFaults(r.Uint64(), n, size)
		for i := range faults {
			switch roll := r.IntN(16); {
			case roll < 2 && canCheckBytes:
				faults[i] = loadertest.Combine(faults[i], loadertest.Flip(r.Int64N(pick(r, 50, size))))
			case roll == 2 && canCheckSize:
				faults[i] = loadertest.Endless()
			case roll == 3:
				faults[i] = pick(r, loadertest.HTML(), loadertest.Status(http.StatusForbidden), loadertest.Status(http.StatusNotFound))
			}
		}
		return faults
	}
	h.Script(indexPath, script(r.IntN(4), 500, k.isBuilt(), k.isBuilt())...)
	h.Script(indexPath, make([]loadertest.Fault, 100)...) // so that the assets' faults never reach it
	h.Script(loadertest.AnyPath, script(r.IntN(16), pick(r, sizes...), k.isBuilt() || k == hashed, k != hashless)...)
}

// maybeGoDown sometimes takes the host down for a moment, soon. wait returns once it is up.
func (h *host) maybeGoDown(r *round, seen *tally) (wait func()) {
	var wg sync.WaitGroup
	if r.IntN(8) == 0 {
		seen.add("outages")
		wg.Go(func() {
			time.Sleep(time.Duration(r.IntN(30)) * time.Millisecond)
			h.Down()
			time.Sleep(time.Duration(r.IntN(200)) * time.Millisecond)
			h.Up()
		})
	}
	r.Cleanup(wg.Wait)
	return wg.Wait
}
