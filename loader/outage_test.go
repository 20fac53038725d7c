package loader_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/transport"
)

// A strugglingHost serves a folder with no socket, 20 ms away. While status is set, it answers with that.
type strugglingHost struct {
	folder          string
	status, refused atomic.Int32
}

func (h *strugglingHost) RoundTrip(r *http.Request) (*http.Response, error) {
	time.Sleep(20 * time.Millisecond)
	w := httptest.NewRecorder()
	if status := h.status.Load(); status != 0 {
		h.refused.Add(1)
		w.WriteHeader(int(status))
	} else {
		http.FileServer(http.Dir(h.folder)).ServeHTTP(w, r)
	}
	return w.Result(), nil
}

// strugglingSites returns two folders with the same 541 concepts: a built release, and a plain index.
func strugglingSites(t *testing.T) map[string]string {
	t.Helper()
	plain, built := t.TempDir(), t.TempDir()
	var entries []byte
	for i := range 541 {
		is(t, os.WriteFile(filepath.Join(plain, fmt.Sprint(i)), noise(uint64(i), 4000), 0o644), nil)
		entries = fmt.Appendf(entries, `,{"concept": "%d", "concrete-asset": "%[1]d"}`, i)
	}
	_, err := build.Run(t.Context(), build.Options{Source: plain, Out: built})
	is(t, err, nil)
	is(t, os.WriteFile(filepath.Join(plain, "live.json"), fmt.Appendf(nil, "[%s]", entries[1:]), 0o644), nil)
	return map[string]string{"plain": plain, "built": built}
}

// duringAnOutage runs test on a fake clock, with a loader that has its index and a host that has just begun to refuse.
func duringAnOutage(t *testing.T, folder string, status int32, test func(*testing.T, *strugglingHost, *loader.Loader)) {
	synctest.Test(t, func(t *testing.T) {
		h := &strugglingHost{folder: folder}
		l, err := loader.Open(loader.Config{IndexURL: "http://127.0.0.1/live.json", HTTPClient: &http.Client{Transport: h}})
		is(t, err, nil)
		defer l.Close()
		is(t, l.Refresh(t.Context()), nil)
		h.status.Store(status)
		test(t, h, l)
	})
}

func TestAHostThatStruggles(t *testing.T) {
	testenv.Slow(t)
	for kind, folder := range strugglingSites(t) {
		for status, outage := range map[int32]time.Duration{http.StatusTooManyRequests: 3 * time.Second, http.StatusServiceUnavailable: 20 * time.Second} {
			t.Run(fmt.Sprintf("a prefetch from a %s index rides out %v", kind, outage), func(t *testing.T) {
				duringAnOutage(t, folder, status, func(t *testing.T, h *strugglingHost, l *loader.Loader) {
					time.AfterFunc(outage, func() { h.status.Store(0) })
					prefetch := l.Prefetch(loader.Everything())
					time.Sleep(100 * time.Millisecond)
					if outage > 10*time.Second { // a read that gives up does not take the prefetch with it
						_, err := l.Bytes(t.Context(), "0")
						mentions(t, err, "503")
					}
					is(t, prefetch.Wait(t.Context()), nil)
					cached, err := l.Cached(t.Context(), loader.Everything())
					if !cached || h.refused.Load() == 0 || h.refused.Load() > 48 {
						t.Errorf("cached: %v, %v; %d requests were refused", cached, err, h.refused.Load())
					}
					t.Logf("%d requests were refused", h.refused.Load())
				})
			})
		}
		t.Run(fmt.Sprintf("calls on a %s index give up, and work afterwards", kind), func(t *testing.T) {
			duringAnOutage(t, folder, http.StatusServiceUnavailable, func(t *testing.T, h *strugglingHost, l *loader.Loader) {
				givesUp := func(what string, bound time.Duration, call func() error) {
					start := time.Now()
					status, ok := errors.AsType[*transport.StatusError](call())
					if took := time.Since(start); !ok || status.Code != http.StatusServiceUnavailable || took > bound {
						t.Errorf("%s gave %v after %v", what, status, took)
					}
				}
				read := func() error { _, err := l.Bytes(t.Context(), "7"); return err }
				prefetch := func() error { return l.Prefetch(loader.Everything()).Wait(t.Context()) }
				givesUp("a read", 3*time.Second, read)
				givesUp("a prefetch", 40*time.Second, prefetch)
				givesUp("a later read", 3*time.Second, read)
				if h.refused.Load() > 72 {
					t.Errorf("%d requests were refused", h.refused.Load())
				}
				h.status.Store(0)
				is(t, prefetch(), nil)
			})
		})
	}
}
