//go:build !js

package campaign

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/satchel/satchel/loader"
)

var (
	campaign  = flag.Int("campaign", 0, "rounds of each fault campaign; 0 for a quick run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first round; each later round takes the next")
)

func TestMain(m *testing.M) {
	if orders := os.Getenv(victimVariable); orders != "" {
		os.Exit(runVictim(orders))
	}
	if launch := os.Getenv(launchVariable); launch != "" {
		os.Exit(runLaunch(launch))
	}
	if flag.Parse(); testing.Short() {
		return
	}
	goleak.VerifyTestMain(m)
}

func rounds(quick int) int {
	if *campaign > 0 {
		return *campaign
	}
	return quick
}

// patience is how long a round may take before it counts as a hang.
const patience = 90 * time.Second

// A round is one seeded trial. Its failures name the seed.
type round struct {
	testing.TB
	*rand.Rand
	ctx context.Context
}

// play runs round number n as a subtest, and reports whether it passed.
func play(t *testing.T, n int, trial func(*round)) bool {
	seed := *firstSeed + uint64(n)
	return t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { trial(newRound(t, seed)) })
}

func newRound(t testing.TB, seed uint64) *round {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return &round{t, rand.New(rand.NewPCG(seed, 0)), ctx}
}

// fork returns a round with random numbers of its own, for another goroutine.
func (r *round) fork() *round { return &round{r.TB, rand.New(rand.NewPCG(r.Uint64(), 0)), r.ctx} }

func pick[T any](r *round, from ...T) T { return from[r.IntN(len(from))] }

func (r *round) must(what string, err error) {
	r.Helper()
	if err != nil {
		r.Fatalf("%s: %v", what, err)
	}
}

func (r *round) open(c loader.Config) *loader.Loader {
	r.Helper()
	l, err := loader.Open(c)
	r.must("open", err)
	r.Cleanup(func() { _ = l.Close() })
	return l
}

func (r *round) openOffline(c loader.Config) *loader.Loader {
	r.Helper()
	c.Offline = true
	return r.open(c)
}

// eventually repeats a step until it succeeds.
func (r *round) eventually(what string, step func() error) {
	r.Helper()
	for err := step(); err != nil; err = step() {
		if r.ctx.Err() != nil {
			r.Fatalf("%s never succeeded: %v", what, err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// read reads concepts through one file system. A wrong byte fails the round, and so
// does a mix of releases. It returns the releases that fit, and the first error.
func (r *round) read(fsys fs.FS, concepts []string) (fit worlds, failure error) {
	r.Helper()
	fit = inLanguage("en")
	for _, concept := range concepts {
		data, err := fs.ReadFile(fsys, concept)
		if err != nil {
			if failure == nil {
				failure = err
			}
			continue
		}
		own := worldsOf(concept, data)
		if own == 0 {
			r.Fatalf("%s: %d wrong bytes, starting %.24q", concept, len(data), data)
		}
		if fit &= own; fit == 0 {
			r.Fatalf("%s is %.24q, of another release than the concepts before it", concept, data)
		}
	}
	return fit, failure
}

// want fails the round unless all the concepts read as one release has them.
func (r *round) want(when string, l *loader.Loader, release int, concepts []string) {
	r.Helper()
	for _, concept := range concepts {
		data, err := l.Bytes(r.ctx, concept)
		r.must(when, err)
		if !bytes.Equal(data, content(concept, release, "en")) {
			r.Fatalf("%s: %s is %.24q, and not of release %d", when, concept, data, release)
		}
	}
}

func (r *round) wantKept(when string, l *loader.Loader) {
	r.Helper()
	kept, err := l.Kept(r.ctx)
	if err != nil || len(kept.Bundles) != 1 || kept.Bundles[0] != keptBundle {
		r.Fatalf("%s: the kept bundles are %q, %v", when, kept.Bundles, err)
	}
}

// prefetchAll is a whole online run: it keeps one bundle, and fetches the others.
func (r *round) prefetchAll(l *loader.Loader) {
	r.Helper()
	r.must("refresh", l.Refresh(r.ctx))
	r.must("keep", l.Keep(loader.Bundles(keptBundle)).Wait(r.ctx))
	r.must("prefetch", l.Prefetch(loader.Bundles(bundles...)).Wait(r.ctx))
}
