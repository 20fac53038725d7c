package transport_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/transport"
)

const (
	origin = "http://127.0.0.1:1/"
	mirror = "http://127.0.0.1:2/"
)

// A busyHost takes 20 ms to answer. It refuses the URLs that start with prefix, until a time.
type busyHost struct {
	prefix     string
	until      time.Time
	code       int
	retryAfter string
	refused    atomic.Int32
}

func busyFor(d time.Duration) *busyHost {
	return &busyHost{prefix: origin, until: time.Now().Add(d), code: http.StatusServiceUnavailable}
}

func (h *busyHost) client(t *testing.T, mirrors ...string) *transport.Client {
	return newClient(t, transport.Config{Origin: origin, Mirrors: mirrors, Client: &http.Client{Transport: fakeHost(func(r *http.Request) *http.Response {
		time.Sleep(20 * time.Millisecond)
		w := httptest.NewRecorder()
		if strings.HasPrefix(r.URL.String(), h.prefix) && time.Now().Before(h.until) {
			h.refused.Add(1)
			w.Header().Set("Retry-After", h.retryAfter)
			w.WriteHeader(h.code)
		} else {
			serveFile(w, r)
		}
		return w.Result()
	})}})
}

// getQueue downloads n files, 12 at a time, and returns how many were refused.
func getQueue(t *testing.T, c *transport.Client, folder string, n int, k transport.Class) (failed int, took time.Duration) {
	var count atomic.Int32
	var pool errgroup.Group
	pool.SetLimit(12)
	queued := time.Now()
	ctx := backoff.WithQueued(t.Context(), queued)
	for i := range n {
		pool.Go(func() error {
			_, err := getWith(ctx, c, transport.Request{URL: fmt.Sprint(folder, i), Length: 10, Class: class(k)})
			if _, refused := errors.AsType[*transport.StatusError](err); refused {
				count.Add(1)
				return nil
			}
			return err
		})
	}
	if err := pool.Wait(); err != nil {
		t.Error(err)
	}
	return int(count.Load()), time.Since(queued)
}

func TestAPrefetchRidesOutAnOutageWithFewRequests(t *testing.T) {
	for _, code := range []int{429, 500, 502, 503, 504, 522} {
		for _, files := range []int{1, 2, 100} {
			synctest.Test(t, func(t *testing.T) {
				h := busyFor(20 * time.Second)
				h.code = code
				failed, took := getQueue(t, h.client(t), origin, files, transport.Bulk)
				within(t, "the prefetch", took, 20*time.Second, 26*time.Second)
				if failed > 0 || h.refused.Load() > 48 {
					t.Errorf("%d: %d of %d files failed, and %d requests were refused", code, failed, files, h.refused.Load())
				}
			})
		}
	}
}

func TestEveryClassGivesUpWithinItsBoundAndThenAsksAgain(t *testing.T) {
	for k, bounds := range map[transport.Class][2]time.Duration{
		transport.Urgent: {0, 3 * time.Second}, transport.Normal: {0, 3 * time.Second},
		transport.Bulk: {30 * time.Second, 36 * time.Second}, transport.Background: {30 * time.Second, 36 * time.Second},
	} {
		for _, files := range []int{1, 1000} {
			synctest.Test(t, func(t *testing.T) {
				h := busyFor(time.Hour)
				c := h.client(t)
				for _, pause := range []time.Duration{0, time.Minute} {
					time.Sleep(pause)
					failed, took := getQueue(t, c, origin, files, k)
					within(t, fmt.Sprint("class ", k), took, bounds[0], bounds[1])
					if refused := h.refused.Swap(0); failed != files || refused > 60 {
						t.Errorf("%d of %d files failed after %d requests", failed, files, refused)
					}
				}
				h.until = time.Now()
				if failed, _ := getQueue(t, c, origin, files, k); failed > 0 {
					t.Errorf("%d files failed after the outage", failed)
				}
			})
		}
	}
}

func TestAnUrgentStreamDoesNotShareThePatienceOfAPrefetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := busyFor(25 * time.Second).client(t)
		var prefetch sync.WaitGroup
		defer prefetch.Wait()
		prefetch.Go(func() {
			if failed, _ := getQueue(t, c, origin, 100, transport.Bulk); failed > 0 {
				t.Errorf("%d files failed", failed)
			}
		})
		time.Sleep(10 * time.Second)
		_, took := getQueue(t, c, origin+"urgent", 1, transport.Urgent)
		within(t, "an urgent stream", took, 0, 3*time.Second)

		start := time.Now()
		_ = mustFail(t, c, transport.Request{URL: origin + "raised", Class: func() transport.Class {
			if time.Since(start) < 5*time.Second {
				return transport.Bulk
			}
			return transport.Urgent
		}}, nil)
		within(t, "a stream that became urgent", time.Since(start), 5*time.Second, 8*time.Second)
	})
}

func TestRetryAfterPausesTheWholeHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := busyFor(12 * time.Second)
		h.retryAfter = "8"
		failed, took := getQueue(t, h.client(t), origin, 100, transport.Bulk)
		within(t, "two pauses", took, 16*time.Second, 21*time.Second)
		if failed > 0 || h.refused.Load() != 12+1 {
			t.Errorf("%d files failed, and %d requests were refused", failed, h.refused.Load())
		}
	})
}

func TestNobodyWaitsForABusyHostThatHasAMirror(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := busyFor(time.Hour)
		h.retryAfter = "8"
		c := h.client(t, mirror)
		failed, took := getQueue(t, c, origin, 120, transport.Bulk)
		within(t, "eleven round trips", took, 0, 220*time.Millisecond)
		mustGet(t, c, transport.Request{URL: origin + "f", SkipHosts: 1}, file) // which would start with the origin
		if failed > 0 || h.refused.Load() != 12 {
			t.Errorf("%d files failed, and %d requests were refused", failed, h.refused.Load())
		}

		h.prefix, h.until, h.retryAfter = "http", time.Now().Add(20*time.Second), ""
		if failed, _ := getQueue(t, c, origin, 120, transport.Bulk); failed > 0 {
			t.Errorf("with both hosts busy for a time, %d files failed", failed)
		}
	})
}

func TestBrokenFilesDoNotKeepOthersFromLoading(t *testing.T) {
	for broken, bound := range map[int]time.Duration{2: 20 * time.Millisecond, 12: 3 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			h := busyFor(time.Hour)
			h.prefix = origin + "broken"
			c := h.client(t)
			var prefetch sync.WaitGroup
			defer prefetch.Wait()
			prefetch.Go(func() {
				_, took := getQueue(t, c, h.prefix, broken, transport.Bulk)
				within(t, "the broken files", took, 30*time.Second, 40*time.Second)
			})
			for range 5 {
				time.Sleep(4 * time.Second)
				start := time.Now()
				mustGet(t, c, transport.Request{URL: origin + "good"}, file)
				within(t, "a good file", time.Since(start), 0, bound)
			}
		})
	}
}
