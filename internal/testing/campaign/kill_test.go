//go:build !js

package campaign

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/loader"
)

// A killer kills victims at random moments of their work.
type killer struct {
	span  time.Duration // about how long the work takes, learnt from those who finish it
	kills int           // that came before the end of the work
}

// kill returns the lines that the victim had printed.
func (k *killer) kill(r *round, o orders) (said []string) {
	text, err := json.Marshal(o)
	r.must("encode the orders", err)
	var stderr strings.Builder
	cmd := exec.CommandContext(r.ctx, os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), victimVariable+"="+string(text)), &stderr
	_, err = cmd.StdinPipe()
	r.must("make a pipe", err)
	stdout, err := cmd.StdoutPipe()
	r.must("make a pipe", err)
	r.must("start the victim", cmd.Start())

	var started time.Time
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		switch said = append(said, lines.Text()); lines.Text() {
		case saidStarted:
			started = time.Now()
			defer time.AfterFunc(time.Duration(r.Int64N(int64(k.span))), func() { _ = cmd.Process.Kill() }).Stop()
		case saidClosed:
			k.span = time.Since(started) + time.Millisecond
			_ = cmd.Process.Kill()
		}
	}
	if _ = cmd.Wait(); stderr.Len() > 0 || len(said) == 0 {
		r.Fatalf("the victim failed after %q: %s", said, &stderr)
	}
	if !slices.Contains(said, saidClosed) {
		k.kills++
		k.span += k.span / 16
	}
	return said
}

// killCampaign plays rounds until a third of the campaign's kills have struck.
func killCampaign(t *testing.T, trial func(*round, *host, *killer)) {
	t.Parallel()
	h, k := newHost(t), &killer{span: 100 * time.Millisecond}
	for n := 0; 3*k.kills < rounds(24) && play(t, n, func(r *round) { trial(r, h, k) }); n++ {
		h.ClearLog()
	}
	t.Logf("%d kills", k.kills)
}

// verify fails the round if a kill has damaged anything.
func (r *round) verify(dir string) {
	r.Helper()
	store, err := cache.Open(dir)
	r.must("open the store", err)
	defer store.Close()
	report, err := cache.Verify(r.ctx, store)
	if err != nil || len(report.Damaged)+len(report.DamagedRecords) > 0 {
		r.Fatalf("verify: %+v, %v", report, err)
	}
}

func TestAKilledPrefetchLosesNothingThatItAcknowledged(t *testing.T) {
	killCampaign(t, func(r *round, h *host, k *killer) {
		o := orders{URL: h.URL(indexPath), Dir: r.TempDir(), Kind: pick(r, built, hashed, hashless), Bundles: slices.Clone(bundles)}
		r.Shuffle(len(o.Bundles), func(i, j int) { o.Bundles[i], o.Bundles[j] = o.Bundles[j], o.Bundles[i] })
		h.publish(o.Kind, 1)
		var said []string
		for range 1 + r.IntN(3) {
			said = append(said, k.kill(r, o)...)
			l := r.openOffline(o.config())
			_, _ = r.read(l.FS(), members(bundles...)) // what was not acknowledged may be missing
			for _, line := range said {
				if bundle, ok := strings.CutPrefix(line, saidFetched); ok {
					r.want("offline, after "+line, l, 1, members(bundle))
				}
			}
			if slices.Contains(said, saidFetched+keptBundle) {
				r.wantKept("offline", l)
			}
			r.must("close", l.Close())
		}
		l := r.open(o.config())
		r.prefetchAll(l)
		l.SetOffline(true)
		r.want("after the next run", l, 1, members(bundles...))
		r.verify(o.Dir)
	})
}

func TestAKilledUpdateLeavesTheKeptBundleWhole(t *testing.T) {
	killCampaign(t, func(r *round, h *host, k *killer) { killThroughUpdates(r, h, k, 0, nil) })
}

func TestAKilledEvictionSparesTheKeptBundle(t *testing.T) {
	killCampaign(t, func(r *round, h *host, k *killer) {
		killThroughUpdates(r, h, k, tightQuota, []string{"forest", "cave", "forest"})
	})
}

// killThroughUpdates takes a player who keeps a bundle through every release, and kills
// each update once.
func killThroughUpdates(r *round, h *host, k *killer, quota int64, prefetch []string) {
	o := orders{URL: h.URL(indexPath), Dir: r.TempDir(), Kind: pick(r, built, hashed, hashless), Quota: quota, Bundles: prefetch}
	h.publish(o.Kind, 1)
	l := r.open(o.config())
	r.must("keep", l.Keep(loader.Bundles(keptBundle)).Wait(r.ctx))
	r.must("close", l.Close())

	for release := 2; release <= releases; release++ {
		h.publish(o.Kind, release)
		said := k.kill(r, o)

		// Manual mode shows the index as the kill left it, and not one that is activated now.
		c := o.config()
		c.Activation = loader.Manual
		l = r.openOffline(c)
		fsys := l.FS()
		fit, err := r.read(fsys, members(keptBundle))
		r.must("read the kept bundle offline", err)
		allowed := world(release, "en")
		if !slices.ContainsFunc(said, func(line string) bool { return line == saidClosed || strings.HasPrefix(line, saidFetched) }) {
			allowed |= world(release-1, "en")
		}
		if fit&allowed == 0 {
			r.Fatalf("after %q, the kept bundle is not of release %d", said, release)
		}
		r.wantKept("offline", l)
		// Only a later download may evict what a prefetch has brought.
		last := slices.DeleteFunc(said, func(line string) bool { return line == saidClosed })
		if bundle, ok := strings.CutPrefix(last[len(last)-1], saidFetched); ok {
			r.want("offline, after its prefetch", l, release, members(bundle))
		}
		_, _ = r.read(fsys, members(bundles...)) // the others may be missing
		r.must("close", l.Close())

		l = r.open(o.config())
		r.must("refresh", l.Refresh(r.ctx))
		r.want("the next run", l, release, members(prefetch...))
		l.SetOffline(true)
		r.want("after the next run", l, release, members(keptBundle))
		r.must("close", l.Close())
	}
	r.verify(o.Dir)
}
