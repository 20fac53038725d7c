package loader_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/loader"
)

// A quietHost answers with no socket, so that a test can run for days on a fake clock.
// For a path that it has no text for, it answers 503, or 404 if the path is under /missing/.
type quietHost struct {
	mu       sync.Mutex
	texts    map[string]string
	requests map[string]int
	delay    func(path string) time.Duration          // may be nil
	body     func(*http.Request, io.Reader) io.Reader // changes how a body arrives; may be nil
	broken   atomic.Pointer[string]                   // connections for paths with this prefix are refused
	config   loader.Config                            // for its loaders
}

func (h *quietHost) RoundTrip(r *http.Request) (*http.Response, error) {
	if prefix := h.broken.Load(); prefix != nil && strings.HasPrefix(r.URL.Path, *prefix) {
		return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
	}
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
	} else if strings.HasPrefix(r.URL.Path, "/missing/") {
		w.WriteHeader(http.StatusNotFound)
	} else {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	response := w.Result()
	response.Request = r
	if h.body != nil {
		response.Body = io.NopCloser(h.body(r, response.Body))
	}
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

// putText publishes pairs of a concept and its text. Each text is its own path.
func (h *quietHost) putText(pairs ...string) {
	var entries []string
	for pair := range slices.Chunk(pairs, 2) {
		h.set("/"+pair[1], pair[1])
		entries = append(entries, fmt.Sprintf(`{"concept": %q, "concrete-asset": %q}`, pair[0], pair[1]))
	}
	h.set("/index.json", "["+strings.Join(entries, ",")+"]")
}

// slowDown delays the answers for one path.
func (h *quietHost) slowDown(path string, d time.Duration) {
	h.delay = func(asked string) time.Duration { return map[string]time.Duration{path: d}[asked] }
}

// quietTexts returns a host with those concepts and texts, whose loaders have one worker.
func quietTexts(pairs ...string) *quietHost {
	h := newQuietHost("")
	h.putText(pairs...)
	h.config.Workers = 1
	return h
}

// playFor lets time pass on the fake clock, and then runs Update until it has nothing to do.
func playFor(l *loader.Loader, d time.Duration) {
	time.Sleep(d)
	for synctest.Wait(); probe.Of(l).Tasks() > 0; synctest.Wait() {
		l.Update(time.Second)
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
	c.IndexURL, c.Store, c.HTTPClient, c.Attempts = "http://127.0.0.1/index.json", store, &http.Client{Transport: h}, max(c.Attempts, 1)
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
