package transport_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/transport"
)

// These tests run on synctest's clock, over a host that needs no sockets.

type fakeHost func(*http.Request) *http.Response

func (f fakeHost) RoundTrip(r *http.Request) (*http.Response, error) { return f(r), nil }

// drip is an endless body that yields 1000 bytes after each pause.
type drip struct {
	ctx   context.Context
	pause time.Duration
}

func (d drip) Read(p []byte) (int, error) {
	select {
	case <-time.After(d.pause):
		return min(len(p), 1000), nil
	case <-d.ctx.Done():
		return 0, d.ctx.Err()
	}
}

// dripClient's host serves 100,000 bytes at any path, pausing for as long as the path says.
func dripClient(t *testing.T) *transport.Client {
	return newClient(t, transport.Config{Client: &http.Client{Timeout: time.Second, Transport: fakeHost(func(r *http.Request) *http.Response {
		pause, _ := time.ParseDuration(r.URL.Path[1:])
		body := io.LimitReader(drip{r.Context(), pause}, fileSize)
		return &http.Response{StatusCode: http.StatusOK, ProtoMajor: 2, ContentLength: fileSize, Body: io.NopCloser(body)}
	})}})
}

func timeGet(t *testing.T, c *transport.Client, pause string, class func() transport.Class) time.Duration {
	start := time.Now()
	if got, err := get(t, c, transport.Request{URL: "http://127.0.0.1/" + pause, Class: class, Attempts: 1}); err != nil || len(got) != fileSize {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	return time.Since(start)
}

func within(t *testing.T, what string, got, least, most time.Duration) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s took %v, want %v to %v", what, got, least, most)
	}
}

func TestOnlySilenceOnTheNetworkIsAStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := dripClient(t)
		within(t, "a trickle", timeGet(t, c, "9s", nil), 900*time.Second, time.Hour)

		s := open(t, c, transport.Request{URL: "http://127.0.0.1/1ms", Attempts: 1})
		time.Sleep(time.Minute)
		if _, err := io.ReadAll(s); err != nil {
			t.Errorf("a slow consumer: %v", err)
		}

		start := time.Now()
		_ = mustFail(t, c, transport.Request{URL: "http://127.0.0.1/1h", Attempts: 1}, transport.ErrOffline)
		within(t, "a stall", time.Since(start), 10*time.Second, 10*time.Second)
	})
}

func TestWaitingOnABusyConnectionIsNotAStallUpToAPoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := dripClient(t)
		var busy sync.WaitGroup
		defer busy.Wait()
		busy.Go(func() { timeGet(t, c, "2s", nil) })
		s := open(t, c, transport.Request{URL: "http://127.0.0.1/40s", Attempts: 1})
		if _, err := s.Read(make([]byte, 1)); err != nil {
			t.Error(err)
		}
		start := time.Now()
		_ = mustFail(t, c, transport.Request{URL: "http://127.0.0.1/1h", Attempts: 1}, transport.ErrOffline)
		within(t, "a stall", time.Since(start), time.Minute, time.Minute)
	})
}

func TestTheRateGoesToEachClassInTurnAndSparesUrgentStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := dripClient(t)
		c.SetRate(10_000)
		start := time.Now()
		var streams sync.WaitGroup
		for i, k := range []transport.Class{transport.Normal, transport.Bulk, transport.Background} {
			turnEnds := time.Duration(i+1) * 10 * time.Second
			streams.Go(func() {
				within(t, fmt.Sprint("class ", k), timeGet(t, c, "0s", class(k)), turnEnds-time.Second, turnEnds+time.Second)
			})
		}
		within(t, "an urgent stream", timeGet(t, c, "0s", class(transport.Urgent)), 0, 0)
		streams.Wait()
		within(t, "three streams", time.Since(start), 29*time.Second, 31*time.Second)
	})
}

func TestFilesSmallerThanOneReadObeyTheRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, transport.Config{Client: &http.Client{Transport: fakeHost(func(r *http.Request) *http.Response {
			return &http.Response{StatusCode: http.StatusOK, ContentLength: 100, Body: io.NopCloser(drip{r.Context(), 0})}
		})}})
		c.SetRate(10_000)
		start := time.Now()
		for range 100 {
			s := open(t, c, transport.Request{URL: "http://127.0.0.1/f"})
			_, _ = io.ReadFull(s, make([]byte, 100))
			s.Close()
		}
		within(t, "100 files", time.Since(start), 900*time.Millisecond, 1100*time.Millisecond)
	})
}

func TestAWaitingReaderFollowsTheRateAndItsClass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := dripClient(t)
		c.SetRate(1)
		time.AfterFunc(20*time.Second, func() { c.SetRate(0) })
		within(t, "lifting the limit", timeGet(t, c, "0s", nil), 20*time.Second, 20100*time.Millisecond)

		c.SetRate(1)
		var live atomic.Int32
		time.AfterFunc(time.Second, func() { live.Store(int32(transport.Urgent)) })
		took := timeGet(t, c, "0s", func() transport.Class { return transport.Class(live.Load()) })
		within(t, "becoming urgent", took, time.Second, 1100*time.Millisecond)
	})
}

func TestBackgroundYieldsToAnUrgentStreamThatIsReceiving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := dripClient(t)
		go timeGet(t, c, "30ms", class(transport.Urgent))
		synctest.Wait()
		within(t, "bulk", timeGet(t, c, "0s", class(transport.Bulk)), 0, 0)
		within(t, "background", timeGet(t, c, "0s", class(transport.Background)), 3*time.Second, 3100*time.Millisecond)

		open(t, c, transport.Request{URL: "http://127.0.0.1/1h", Class: class(transport.Urgent)})
		within(t, "background beside a stall", timeGet(t, c, "0s", class(transport.Background)), 0, time.Second)
	})
}

func TestAnErrorPageThatNeverEndsDoesNotHoldUpTheRetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, transport.Config{Attempts: 2, Client: &http.Client{Transport: fakeHost(func(*http.Request) *http.Response {
			return &http.Response{StatusCode: http.StatusInternalServerError, ProtoMajor: 2, Body: io.NopCloser(drip{t.Context(), time.Hour})}
		})}})
		start := time.Now()
		_ = mustFail(t, c, transport.Request{URL: "http://127.0.0.1/f"}, nil)
		within(t, "two attempts", time.Since(start), 25*time.Millisecond, 100*time.Millisecond)
	})
}

func TestRetryAfterIsObeyedUpToACapAndWithJitter(t *testing.T) {
	for value, least := range map[string]time.Duration{
		"": 25 * time.Millisecond, "soon": 25 * time.Millisecond, "-5": 25 * time.Millisecond,
		"3": 3 * time.Second, "86400": 10 * time.Second, "99999999999999999999": 10 * time.Second,
		"Mon, 01 Jan 2024 00:00:04 GMT": 4 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			c := newClient(t, transport.Config{Attempts: 2, Client: &http.Client{Transport: fakeHost(func(*http.Request) *http.Response {
				return &http.Response{StatusCode: http.StatusTooManyRequests, Body: http.NoBody, Header: http.Header{
					"Retry-After": {value}, "Date": {"Mon, 01 Jan 2024 00:00:00 GMT"},
				}}
			})}})
			waits := map[time.Duration]bool{}
			for range 10 {
				start := time.Now()
				_ = mustFail(t, c, transport.Request{URL: "http://127.0.0.1/f"}, nil)
				within(t, "Retry-After: "+value, time.Since(start), least, least*5/4+75*time.Millisecond)
				waits[time.Since(start)] = true
			}
			if len(waits) < 5 {
				t.Errorf("no jitter: %v", waits)
			}
		})
	}
}
