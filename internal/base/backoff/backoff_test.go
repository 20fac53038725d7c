package backoff

import (
	"math"
	"testing"
	"time"
)

func TestWaitsSpreadUnderACeilingThatDoubles(t *testing.T) {
	p := Policy{First: time.Second, Max: 5 * time.Second}
	for failures, seconds := range map[int]time.Duration{0: 0, 1: 1, 2: 2, 3: 4, 4: 5, 64: 5, math.MaxInt: 5} {
		ceiling := seconds * time.Second
		least, most := ceiling, time.Duration(0)
		for range 1000 {
			wait := p.Wait(failures)
			least, most = min(least, wait), max(most, wait)
		}
		if p.Ceiling(failures) != ceiling || least < ceiling/4 || most > ceiling || most-least < ceiling/2 {
			t.Errorf("after %d failures: waits of %v to %v under %v, want a ceiling of %v", failures, least, most, p.Ceiling(failures), ceiling)
		}
	}
}
