package ebitenasset

import (
	"testing"
	"time"

	"github.com/satchel/satchel/loader"
)

func TestTheOverlayReportsRatesAndRecentFrames(t *testing.T) {
	var o Overlay
	now := time.Unix(1, 0)
	stats := loader.Stats{Hits: 3, Misses: 1, Requests: 9, Retries: 2, Queued: 5, Downloading: 4, Jobs: 1, DecodedBytes: 2_500_000}
	advance := func(frame time.Duration) {
		now = now.Add(frame)
		stats.Bytes += 100 * frame.Milliseconds()
		o.measure(now, stats)
	}
	advance(0)
	advance(time.Second) // too long ago to count as the worst
	for range 190 {
		advance(10 * time.Millisecond)
	}
	advance(100 * time.Millisecond)
	const want = `queue    5 waiting, 4 active
network  100.0 kB/s, 300.0 kB
requests 9, 2 retried
cache    3 of 4 were hits
decoded  2.5 MB, 1 job
frames   10.0 ms, worst 100.0 ms`
	if o.text != want {
		t.Errorf("got\n%s\nwant\n%s", o.text, want)
	}
}
