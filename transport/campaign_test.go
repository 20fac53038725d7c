package transport_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader/loadertest"
	"github.com/satchel/satchel/transport"
)

var campaign = flag.Int("campaign", 150, "how many random fault schedules to run")

func TestRandomFaultSchedulesEndInTheExactBytes(t *testing.T) {
	testenv.Slow(t)
	var schedules errgroup.Group
	schedules.SetLimit(32) // they mostly sleep
	var retries atomic.Int64
	for seed := range uint64(*campaign) {
		schedules.Go(func() error {
			stats, err := runSchedule(t, seed)
			if retries.Add(stats.Retries); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
			return nil
		})
	}
	_ = schedules.Wait()
	if retries.Load() < int64(*campaign)/2 {
		t.Errorf("only %d retries: the faults are not biting", retries.Load())
	}
	t.Logf("%d schedules, %d retries", *campaign, retries.Load())
}

func runSchedule(t *testing.T, seed uint64) (transport.Stats, error) {
	random := rand.New(rand.NewPCG(seed, 1))
	coin := func() bool { return random.IntN(2) == 0 }
	size := 1 + random.Int64N(1<<random.IntN(18))
	want := noise(byte(seed), int(size))

	o, mirror := loadertest.NewOrigin(), loadertest.NewOrigin()
	defer o.Close()
	defer mirror.Close()
	script := loadertest.RandomFaults(seed, 1+random.IntN(4), size)
	cfg := transport.Config{Origin: o.URL(""), StallTimeout: 500 * time.Millisecond, Attempts: 12}
	o.Put("f", want)
	mirror.Put("f", want)
	onOrigin := len(script)
	if coin() {
		cfg.Mirrors = []string{mirror.URL("")}
		onOrigin = (len(script) + 1) / 2
	}
	o.Script("f", script[:onOrigin]...)
	mirror.Script("f", script[onOrigin:]...)

	r := transport.Request{URL: o.URL("f"), Verified: coin(), NoHTML: coin()}
	if coin() {
		r.Size = size
	}
	var held []byte
	switch random.IntN(4) {
	case 0:
		r.Offset = random.Int64N(size + 1)
		held = want[:r.Offset]
	case 1:
		r.Offset = random.Int64N(size)
		r.Length = 1 + random.Int64N(size-r.Offset)
		r.Verified, want = true, want[r.Offset:r.Offset+r.Length]
	}

	c, err := transport.New(cfg)
	if err != nil {
		return transport.Stats{}, err
	}
	defer c.Close()
	var got []byte
	s, err := c.Open(t.Context(), r)
	if err == nil {
		defer s.Close()
		got, _, err = readAll(s, held)
	}
	if r.Length > 0 && errors.Is(err, transport.ErrNoRanges) && bytes.HasPrefix(want, got) || err == nil && bytes.Equal(got, want) {
		return c.Stats(), nil
	}
	return c.Stats(), errors.Join(fmt.Errorf("%v on %+v: got %d of %d bytes", script, r, len(got), len(want)), err)
}
