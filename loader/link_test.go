package loader_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/loader"
)

// roundTrip is that of a link.
const roundTrip = 50 * time.Millisecond

// A link serves a folder with no socket, for tests on a fake clock. Its answers share its speed.
type link struct {
	folder string
	answer func(http.ResponseWriter, *http.Request) (done bool) // may change a request or answer it; may be nil

	mu         sync.Mutex
	speed      int64     // in bytes a second
	free       time.Time // when it has sent all that it was given
	open, peak int       // requests
	count      traffic
}

// traffic is what has crossed a link, apart from heads.
type traffic struct {
	requests, dropped int // dropped ones were closed before their end
	bytes             int64
}

func (k *link) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.HasSuffix(r.URL.Path, ".json") {
		return k.serve(r), nil
	}
	k.mu.Lock()
	k.open, k.peak, k.count.requests = k.open+1, max(k.peak, k.open+1), k.count.requests+1
	k.mu.Unlock()
	select {
	case <-time.After(roundTrip):
	case <-r.Context().Done():
	}
	response := k.serve(r)
	response.Body = &linkBody{k, r.Context(), response.Body, response.ContentLength}
	return response, nil
}

func (k *link) serve(r *http.Request) *http.Response {
	w := httptest.NewRecorder()
	if r = r.Clone(r.Context()); k.answer == nil || !k.answer(w, r) {
		http.FileServer(http.Dir(k.folder)).ServeHTTP(w, r)
	}
	response := w.Result()
	response.ProtoMajor = 2
	return response
}

// taken returns the traffic since the last call.
func (k *link) taken() (t traffic) {
	k.mu.Lock()
	defer k.mu.Unlock()
	t, k.count, k.peak = k.count, traffic{}, 0
	return t
}

type linkBody struct {
	*link
	ctx  context.Context
	body io.Reader
	left int64
}

func (b *linkBody) Read(p []byte) (int, error) {
	if b.ctx.Err() != nil {
		return 0, b.ctx.Err()
	}
	n, err := b.body.Read(p[:min(len(p), 16<<10)])
	b.mu.Lock()
	b.free = time.Now().Add(max(time.Until(b.free), 0) + time.Duration(int64(n)*int64(time.Second)/b.speed))
	b.count.bytes, b.left = b.count.bytes+int64(n), b.left-int64(n)
	wait := time.Until(b.free)
	b.mu.Unlock()
	time.Sleep(wait)
	return n, err
}

func (b *linkBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.open--; b.left > 0 {
		b.count.dropped++
	}
	return nil
}

// overLink runs a test on a fake clock, with what the world has published behind a link of 100 Mbit/s.
// The test gets a world of its own, whose cache is in memory.
func (w *world) overLink(name string, test func(w *world, k *link)) {
	w.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			k, inner := &link{folder: w.out, speed: 12_500_000}, &world{T: t, config: w.config, out: w.out}
			var cancel func()
			inner.ctx, cancel = context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			inner.config.IndexURL, inner.config.HTTPClient = "http://127.0.0.1/live.json", &http.Client{Transport: k}
			inner.config.CacheDir, inner.config.Store = "", cache.NewMemory()
			t.Cleanup(func() { time.Sleep(time.Minute) }) // for the answers that are still on the link
			test(inner, k)
		})
	})
}

// openOver opens a loader, and forgets the traffic of its start.
func (w *world) openOver(k *link) *loader.Loader {
	w.Helper()
	l := w.open()
	k.taken()
	return l
}
