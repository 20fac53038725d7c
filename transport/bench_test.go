package transport_test

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/shaper"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/transport"
)

func sparseFile(b *testing.B, path string, size int64) {
	b.Helper()
	err := os.WriteFile(path, nil, 0o600)
	if err == nil {
		err = os.Truncate(path, size)
	}
	if err != nil {
		b.Fatal(err)
	}
}

// discard reads a file with a buffer as large as the cache's writes.
func discard(ctx context.Context, c *transport.Client, r transport.Request) error {
	s, err := c.Open(ctx, r)
	if err != nil {
		return err
	}
	defer s.Close()
	_, err = io.CopyBuffer(struct{ io.Writer }{io.Discard}, s, make([]byte, 256<<10))
	return err
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds()
}

// BenchmarkUrgentBesideAPrefetch times a 100 KB urgent file on a 50 ms, 100 Mbit/s link that a
// prefetch fills, as a ratio to the idle link. The target is 2. "one connection" shows what the
// second lane is for: a wrapped transport cannot be cloned.
func BenchmarkUrgentBesideAPrefetch(b *testing.B) {
	options, cert := nginxOptions(b, map[string][]byte{"urgent": file})
	sparseFile(b, filepath.Join(options.Root, "bulk"), 8<<20)
	link, err := shaper.Start(testenv.NginxFor(b, options).Addr, shaper.Link{RTT: 50 * time.Millisecond, BitsPerSecond: 100e6})
	if err != nil {
		b.Fatal(err)
	}
	defer link.Close()
	for _, run := range []struct {
		name     string
		prefetch transport.Class
		opaque   bool
	}{{"bulk", transport.Bulk, false}, {"background", transport.Background, false}, {"one connection", transport.Bulk, true}} {
		b.Run(run.name, func(b *testing.B) {
			client := cert.Client()
			defer client.CloseIdleConnections()
			if run.opaque {
				copied := *client
				copied.Transport = wrapped{client.Transport}
				client = &copied
			}
			c := newClient(b, transport.Config{Client: client})
			timeUrgent := func() time.Duration {
				start := time.Now()
				mustGet(b, c, transport.Request{URL: "https://" + link.Addr + "/urgent", Class: class(transport.Urgent)}, file)
				return time.Since(start)
			}
			var idle, loaded []time.Duration
			for range 7 {
				idle = append(idle, timeUrgent())
			}
			ctx, stop := context.WithCancel(b.Context())
			var prefetch sync.WaitGroup
			defer prefetch.Wait()
			defer stop()
			for range 16 {
				prefetch.Go(func() {
					for err := error(nil); err == nil; {
						err = discard(ctx, c, transport.Request{URL: "https://" + link.Addr + "/bulk", Class: class(run.prefetch)})
					}
				})
			}
			time.Sleep(time.Second) // for the queues to fill
			start, before := time.Now(), link.Stats().Down
			for b.Loop() {
				loaded = append(loaded, timeUrgent())
			}
			b.ReportMetric(median(loaded)/median(idle), "x-idle")
			b.ReportMetric(float64(link.Stats().Down-before)*8/1e6/time.Since(start).Seconds(), "link-Mbit/s")
		})
	}
}

// BenchmarkLargeFileBesideCurl times 512 MiB on bare loopback, thrown away, as a ratio to curl.
func BenchmarkLargeFileBesideCurl(b *testing.B) {
	curl, root := testenv.Program(b, "curl"), b.TempDir()
	sparseFile(b, filepath.Join(root, "big"), 512<<20)
	address := testenv.NginxFor(b, testenv.NginxOptions{Root: root}).URL + "/big"
	c := newClient(b, transport.Config{})
	var ours, theirs []time.Duration
	for b.Loop() {
		start := time.Now()
		if err := exec.Command(curl, "-sf", "--noproxy", "*", "-o", os.DevNull, address).Run(); err != nil {
			b.Fatal(err)
		}
		theirs, start = append(theirs, time.Since(start)), time.Now()
		if err := discard(b.Context(), c, transport.Request{URL: address, Size: 512 << 20}); err != nil {
			b.Fatal(err)
		}
		ours = append(ours, time.Since(start))
	}
	b.ReportMetric(median(ours)/median(theirs), "x-curl")
}
