// Package memhost is a content host with no socket, for tests that run on the fake clock of
// testing/synctest. Package loadertest has one with a socket, and with many more faults.
package memhost

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel/satchel/transport"
)

// Root is the URL of the host's top folder.
const Root = "http://127.0.0.1/"

// A Host serves texts by their paths below [Root]. It is safe for concurrent use.
type Host struct {
	*transport.Client // whose requests all come to this host

	mu    sync.Mutex // guards the fields below
	texts map[string]string
	gates map[string]chan struct{}
	asked []string
}

// New returns a host with no files. Its client closes with the test.
func New(t testing.TB) *Host {
	h := &Host{texts: map[string]string{}, gates: map[string]chan struct{}{}}
	client, err := transport.New(transport.Config{Origin: Root, Client: &http.Client{Transport: h}, Attempts: 1})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	h.Client = client
	return h
}

// Put adds or replaces a file.
func (h *Host) Put(path, text string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.texts[path] = text
}

// Hold makes the requests for a path wait until release is called.
func (h *Host) Hold(path string) (release func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	gate := make(chan struct{})
	h.gates[path] = gate
	return func() { close(gate) }
}

// Asked returns the path of each request so far, in order.
func (h *Host) Asked() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.asked)
}

// RoundTrip implements [http.RoundTripper].
func (h *Host) RoundTrip(r *http.Request) (*http.Response, error) {
	path := strings.TrimPrefix(r.URL.Path, "/")
	h.mu.Lock()
	h.asked = append(h.asked, path)
	text, exists := h.texts[path]
	gate := h.gates[path]
	h.mu.Unlock()
	if gate != nil {
		select {
		case <-gate:
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
	w := httptest.NewRecorder()
	if exists {
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(text))))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
	} else {
		w.WriteHeader(http.StatusNotFound)
	}
	response := w.Result()
	response.Request = r
	return response, nil
}
