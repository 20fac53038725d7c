//go:build !js

package campaign

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/loader"
)

// A bot is a victim that runs beside others, on one cache.
type bot struct {
	cmd    *exec.Cmd
	stderr strings.Builder
	stdin  io.Writer
	lines  *bufio.Scanner
	said   []string
}

func (r *round) startBot(o orders) *bot {
	text, err := json.Marshal(o)
	r.must("encode the orders", err)
	b := &bot{cmd: exec.CommandContext(r.ctx, os.Args[0])}
	b.cmd.Env, b.cmd.Stderr = append(os.Environ(), victimVariable+"="+string(text)), &b.stderr
	stdin, inErr := b.cmd.StdinPipe()
	stdout, outErr := b.cmd.StdoutPipe()
	r.must("start a bot", errors.Join(inErr, outErr, b.cmd.Start()))
	b.stdin, b.lines = stdin, bufio.NewScanner(stdout)
	r.Cleanup(func() { _, _ = b.cmd.Process.Kill(), b.cmd.Wait() })
	return b
}

// next returns the bot's next line, and fails the round if there is none.
func (b *bot) next(r *round) string {
	r.Helper()
	if !b.lines.Scan() {
		_ = b.cmd.Wait()
		r.Fatalf("a bot stopped after %q: %s", b.said, &b.stderr)
	}
	return b.lines.Text()
}

func (b *bot) await(r *round, line string) {
	r.Helper()
	for !slices.Contains(b.said, line) {
		b.said = append(b.said, b.next(r))
	}
}

// awaitTidying waits until a janitor has begun and finished one more step.
func (b *bot) awaitTidying(r *round) {
	r.Helper()
	_, _ = io.WriteString(b.stdin, "\n") // if it has died, await says why
	b.said = nil
	b.await(r, saidTidied)
}

func (b *bot) kill(r *round) {
	r.Helper()
	_ = b.cmd.Process.Kill()
	for b.lines.Scan() {
		b.said = append(b.said, b.lines.Text())
	}
	_ = b.cmd.Wait()
	if b.stderr.Len() > 0 {
		r.Fatalf("a bot failed after %q: %s", b.said, &b.stderr)
	}
}

// Five bots start on an empty cache. Two are killed and one is suspended, each at a random
// moment. The suspended one goes on only when the others have finished.
func TestAFleetOutlastsKilledAndSuspendedBots(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	trial := func(r *round) {
		o := orders{URL: h.URL(indexPath), Dir: r.TempDir(), Kind: pick(r, built, hashed, hashless)}
		h.publish(o.Kind, 1)
		var bots []*bot
		for range 5 {
			o.Bundles = slices.Clone(bundles)
			r.Shuffle(len(o.Bundles), func(i, j int) { o.Bundles[i], o.Bundles[j] = o.Bundles[j], o.Bundles[i] })
			bots = append(bots, r.startBot(o))
		}
		for i, b := range bots[:3] {
			b.await(r, pick(r, saidStarted, saidBegun+pick(r, bundles...)))
			time.Sleep(time.Duration(r.IntN(10_000)) * time.Microsecond)
			if i < 2 {
				b.kill(r)
			} else {
				r.must("suspend", setSuspended(b.cmd.Process, true))
			}
		}
		for _, b := range bots[3:] {
			b.await(r, saidClosed)
		}
		l := r.openOffline(o.config())
		r.want("beside a suspended bot", l, 1, members(bundles...))
		r.wantKept("beside a suspended bot", l)
		r.must("close", l.Close())

		r.must("resume", setSuspended(bots[2].cmd.Process, false))
		bots[2].await(r, saidClosed)
		r.want("after it has gone on", r.openOffline(o.config()), 1, members(bundles...))
		r.verify(o.Dir)
	}
	for n := 0; n < rounds(4) && play(t, n, trial); n++ {
		h.ClearLog()
	}
}

// otherPath has the index of another game, which shares some objects with this one.
const otherPath = "other.json"

// The model: whatever a process keeps or has open stays, whatever the others do.
func TestProcessesSpareWhatAnotherKeepsOrHasOpen(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	trial := func(r *round) {
		o := orders{URL: h.URL(indexPath), Dir: r.TempDir(), Kind: pick(r, built, hashed, hashless), Quota: pick[int64](r, 0, tightQuota)}
		h.publish(o.Kind, 1)
		h.Put(otherPath, h.indexes[hashed][1])
		var janitors []*bot
		for range 2 {
			janitor := o
			janitor.JanitorSeed = 1 + r.Uint64N(1000)
			if r.IntN(2) == 0 {
				janitor.URL, janitor.Kind = h.URL(otherPath), hashed
			}
			janitors = append(janitors, r.startBot(janitor))
		}
		for _, b := range janitors {
			b.awaitTidying(r)
		}
		c := o.config()
		c.Quota = 0
		l := r.open(c)
		r.must("keep", l.Keep(loader.Bundles(keptBundle)).Wait(r.ctx))
		open := "cave/" + pick(r, "music", "sprite")
		f, err := l.Open(r.ctx, open)
		r.must("open", err)
		defer f.Close()
		r.must("prefetch what is open", l.Prefetch(loader.Concepts(open)).Wait(r.ctx))

		l.SetOffline(true)
		for range 12 {
			pick(r, janitors...).awaitTidying(r)
			r.want("while others tidy", l, 1, append(members(keptBundle), open))
			r.wantKept("while others tidy", l)
		}
		for _, b := range janitors {
			b.kill(r)
		}
		r.must("close", l.Close())
		l = r.openOffline(c)
		r.want("the next run", l, 1, members(keptBundle))
		r.wantKept("the next run", l)
		r.verify(o.Dir)
	}
	for n := 0; n < rounds(4) && play(t, n, trial); n++ {
		h.ClearLog()
	}
}

func TestAFleetDownloadsEachObjectOnceAndKeepsEveryBotsBundle(t *testing.T) {
	t.Parallel()
	for _, k := range []kind{built, hashed, hashless} {
		h, r := newHost(t), newRound(t, 1)
		h.publish(k, 1)
		alone := r.open(h.config(k, ""))
		r.prefetchAll(alone)
		once := alone.Stats().Bytes

		dir := r.TempDir()
		var bots []*bot
		for n := range 6 {
			bots = append(bots, r.startBot(orders{URL: h.URL(indexPath), Dir: dir, Kind: k, Bundles: bundles, Keep: bundles[n%len(bundles)]}))
		}
		var received int64
		for _, b := range bots {
			b.await(r, saidClosed)
			n, err := strconv.ParseInt(b.next(r), 10, 64)
			r.must("read how much it received", err)
			received += n
		}
		if received > once*3/2 {
			r.Errorf("%s: six bots received %d bytes, and one alone %d", k, received, once)
		}
		if kept, err := r.openOffline(h.config(k, dir)).Kept(r.ctx); err != nil || len(kept.Bundles) != len(bundles) {
			r.Errorf("%s: the kept bundles are %q, %v", k, kept.Bundles, err)
		}
	}
}
