package transport_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/base/health"
	"github.com/satchel/satchel/transport"
)

// clientOf returns a client whose requests all go to a handler, with no socket.
func clientOf(t *testing.T, cfg transport.Config, handler http.HandlerFunc) *transport.Client {
	cfg.Origin, cfg.Client = origin+"live.json", &http.Client{Transport: fakeHost(func(r *http.Request) *http.Response {
		w := httptest.NewRecorder()
		handler(w, r)
		return w.Result()
	})}
	return newClient(t, cfg)
}

func TestAHostIgnoresRangesOnlyIfItDoesSoTwiceAndOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ignore := 1
		c := clientOf(t, transport.Config{}, func(w http.ResponseWriter, r *http.Request) {
			if ignore > 0 {
				ignore--
				r.Header.Del("Range")
			}
			serveFile(w, r)
		})
		part := transport.Request{URL: origin + "f", Offset: 10, Length: 10, Size: fileSize, Verified: true}
		mustGet(t, c, part, file[10:20])

		ignore = 2
		for range 10 {
			_ = mustFail(t, c, part, transport.ErrNoRanges)
		}
		if n := c.Stats().Requests; n != 4 {
			t.Errorf("%d requests, want two for each of the first two ranges", n)
		}
		mustGet(t, c, transport.Request{URL: part.URL, Length: fileSize, Size: fileSize}, file)
		time.Sleep(time.Minute)
		mustGet(t, c, part, file[10:20])
	})
}

func TestTheOriginIsAskedFirstAgainAfterAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := busyFor(time.Hour)
		c := h.client(t, mirror)
		for _, step := range []struct {
			pause   time.Duration
			refused int32
		}{{0, 1}, {time.Second, 1}, {time.Minute, 2}} {
			time.Sleep(step.pause)
			mustGet(t, c, transport.Request{URL: origin + "f"}, file)
			if n := h.refused.Load(); n != step.refused {
				t.Errorf("after %v, the origin has had %d requests", step.pause, n)
			}
		}
	})
}

func TestSilenceCountsOnlyWhileARequestWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clientOf(t, transport.Config{}, func(w http.ResponseWriter, r *http.Request) {
			delay, _ := time.ParseDuration(r.URL.Path[1:])
			time.Sleep(delay)
			serveFile(w, r)
		})
		var calls atomic.Int32
		m := health.Of(c)
		m.AfterSilence(time.Second, func() { calls.Add(1) })
		m.AfterSilence(time.Second, func() { t.Error("a timer that was stopped has fired") })()
		time.Sleep(time.Minute)
		for _, step := range []struct {
			delay string
			calls int32
		}{{"900ms", 0}, {"900ms", 0}, {"1200ms", 1}, {"5s", 1}} {
			mustGet(t, c, transport.Request{URL: origin + step.delay}, file)
			if n := calls.Load(); n != step.calls {
				t.Fatalf("%d calls after an answer that took %s", n, step.delay)
			}
		}
		m.SetSlow(true)
		was := m.IsSlow()
		time.Sleep(5 * time.Second)
		if !was || m.IsSlow() {
			t.Errorf("slow at first: %v, and later: %v", was, m.IsSlow())
		}
	})
}

func TestADeniedFileIsSignedAnewAndTheIndexTellsAnExpiredTokenFromAMissingFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stale := 1
		c := clientOf(t, transport.Config{Prepare: func(r *http.Request) error {
			if stale--; stale < 0 {
				r.Header.Set("Authorization", "fresh")
			}
			return nil
		}}, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "" || strings.HasSuffix(r.URL.Path, "missing") {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			serveFile(w, r)
		})
		mustGet(t, c, transport.Request{URL: origin + "f", Verified: true}, file)

		stale = 100
		_ = mustFail(t, c, transport.Request{URL: origin + "f", Verified: true}, health.ErrDenied)
		if err := health.Of(c).Obstacle(t.Context()); !errors.Is(err, health.ErrDenied) || errors.Is(err, transport.ErrNotFound) {
			t.Errorf("with a stale token, the obstacle is %v", err)
		}
		stale = 0
		time.Sleep(5 * time.Second)
		_ = mustFail(t, c, transport.Request{URL: origin + "missing"}, transport.ErrNotFound)
		if err := health.Of(c).Obstacle(t.Context()); err != nil {
			t.Errorf("with a fresh token, the obstacle is %v", err)
		}
	})
}
