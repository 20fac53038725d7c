package loader_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/loader"
)

// A quietHost answers with no socket, so that a test can run for days on a fake clock.
// It answers 503 for a path that it has no text for.
type quietHost struct {
	mu       sync.Mutex
	texts    map[string]string
	requests map[string]int
	delay    func(path string) time.Duration // may be nil
	config   loader.Config                   // for its loaders
}

func (h *quietHost) RoundTrip(r *http.Request) (*http.Response, error) {
	if h.delay != nil {
		select {
		case <-time.After(h.delay(r.URL.Path)):
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests[r.URL.Path]++
	w := httptest.NewRecorder()
	if text, ok := h.texts[r.URL.Path]; ok {
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	} else {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	response := w.Result()
	response.Request = r
	return response, nil
}

func (h *quietHost) set(path, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.texts[path] = text
	if text == "" {
		delete(h.texts, path)
	}
}

// during returns how often a path is asked for while that time passes.
func (h *quietHost) during(d time.Duration, path string) int {
	h.mu.Lock()
	clear(h.requests)
	h.mu.Unlock()
	time.Sleep(d)
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.requests[path]
}

func newQuietHost(index string) *quietHost {
	return &quietHost{texts: map[string]string{"/index.json": index}, requests: map[string]int{}}
}

func (h *quietHost) start(t *testing.T, store cache.Store) *loader.Loader {
	c := h.config
	c.IndexURL, c.Store, c.HTTPClient, c.Attempts = "http://127.0.0.1/index.json", store, &http.Client{Transport: h}, 1
	l, err := loader.Open(c)
	is(t, err, nil)
	t.Cleanup(func() { is(t, l.Close(), nil) })
	return l
}

func (h *quietHost) open(t *testing.T, store cache.Store) *loader.Loader {
	l := h.start(t, store)
	is(t, l.Refresh(t.Context()), nil)
	return l
}
