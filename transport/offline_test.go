package transport_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	lt "github.com/satchel/satchel/loader/loadertest"
	"github.com/satchel/satchel/transport"
)

func TestTheVeryNextRequestWorksOnceTheHostIsBack(t *testing.T) {
	t.Parallel()
	o, c := setUp(t)
	r := transport.Request{URL: o.URL("f")}
	for range 3 {
		o.Down()
		_ = mustFail(t, c, r, transport.ErrOffline)
		o.Up()
		mustGet(t, c, r, file)
	}
}

func TestForcedOfflineSendsNothing(t *testing.T) {
	o, c := setUp(t)
	r := transport.Request{URL: o.URL("f")}
	c.SetOffline(true)
	if _ = mustFail(t, c, r, transport.ErrOffline); !c.Offline() || len(o.Requests(lt.AnyPath)) != 0 {
		t.Error("a request was sent")
	}
	c.SetOffline(false)
	mustGet(t, c, r, file)
}

// failAll makes n requests from some workers, and returns how long that took.
func failAll(t *testing.T, c *transport.Client, url string, workers, n int) time.Duration {
	start := time.Now()
	var pool sync.WaitGroup
	for range workers {
		pool.Go(func() {
			for range n / workers {
				if _, err := get(t, c, transport.Request{URL: url}); !errors.Is(err, transport.ErrOffline) {
					t.Errorf("got %v", err)
				}
			}
		})
	}
	pool.Wait()
	return time.Since(start)
}

func TestALongQueueFailsAtTheCostOfOneRequest(t *testing.T) {
	for name, tc := range map[string]struct {
		takes, limit time.Duration
		err          error
	}{
		"refused":      {0, 200 * time.Millisecond, &net.OpError{Op: "dial", Err: errors.New("refused")}},
		"no such host": {time.Millisecond, time.Second, &net.DNSError{IsNotFound: true}},
		"slow failure": {3 * time.Second, 5 * time.Second, &net.OpError{Op: "dial", Err: errors.New("no route")}},
		"black hole":   {time.Hour, 12 * time.Second, context.DeadlineExceeded},
	} {
		for _, workers := range []int{1, 16, 800} {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var dials atomic.Int64
					c := newClient(t, transport.Config{Client: &http.Client{Transport: &http.Transport{
						DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
							dials.Add(1)
							select {
							case <-time.After(tc.takes):
							case <-t.Context().Done():
							case <-ctx.Done():
							}
							return nil, tc.err
						},
					}}})
					if took := failAll(t, c, "http://127.0.0.1/f", workers, 800); took > tc.limit {
						t.Errorf("%d workers took %v", workers, took)
					}
					if workers == 800 && tc.takes > 0 && dials.Load() > 200 {
						t.Errorf("%d dials", dials.Load())
					}
				})
			})
		}
	}
}

func TestAHostThatAcceptsButNeverAnswersGetsOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gets atomic.Int32
		healed := make(chan struct{})
		s := servePipes(t, false, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				gets.Add(1)
			}
			select {
			case <-healed:
				serveFile(w, r)
			case <-r.Context().Done():
			}
		})
		c := newClient(t, transport.Config{Client: s.Client()})
		within(t, "50 requests", failAll(t, c, s.URL, 1, 50), 11*time.Second, 11100*time.Millisecond)
		if n := gets.Load(); n != 1 {
			t.Errorf("%d requests", n)
		}
		close(healed)
		synctest.Wait()
		mustGet(t, c, transport.Request{URL: s.URL}, file)
	})
}

func TestASilentBodyIsResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gets atomic.Int32
		s := servePipes(t, false, func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				return
			}
			switch gets.Add(1) {
			case 1:
				<-r.Context().Done()
			case 2:
				w.Header().Set("ETag", `"1"`)
				_, _ = w.Write(file[:1000])
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			default:
				serveFile(w, r)
			}
		})
		c := newClient(t, transport.Config{Client: s.Client()})
		mustGet(t, c, transport.Request{URL: s.URL}, file)
		if got := c.Stats(); got != (transport.Stats{Requests: 3, Retries: 2, Bytes: fileSize}) {
			t.Errorf("%+v", got)
		}
	})
}

func TestOneSilentFileDoesNotTakeItsHostOffline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := servePipes(t, false, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/dead" {
				<-r.Context().Done()
				return
			}
			serveFile(w, r)
		})
		c := newClient(t, transport.Config{Client: s.Client()})
		_ = mustFail(t, c, transport.Request{URL: s.URL + "/dead", Attempts: 2}, transport.ErrOffline)
		mustGet(t, c, transport.Request{URL: s.URL + "/f"}, file)
	})
}
