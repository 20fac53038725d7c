package localhost

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/satchel/satchel/internal/testing/sample"
)

var (
	content = sample.Noise(1, 100_000)
	files   = fstest.MapFS{"a/file": {Data: []byte(content)}, ".satchel/state": {}, "release.key": {Data: []byte(sample.PrivateKey())}}
)

func TestOnlyVisibleFilesAreServed(t *testing.T) {
	for request, want := range map[string]int{
		"GET /a/file": 200, "OPTIONS /a/file": 204, "PUT /a/file": 405, "GET /release.key": 403,
		"GET /a": 404, "GET /": 404, "GET /.satchel/state": 404, "GET /a/../.satchel/state": 404, "GET /%2esatchel/state": 404,
	} {
		method, target, _ := strings.Cut(request, " ")
		w := httptest.NewRecorder()
		New(files, Options{}).ServeHTTP(w, httptest.NewRequest(method, target, nil))
		if w.Code != want {
			t.Errorf("%s gave %d", request, w.Code)
		}
	}
}

func TestConnectionsShareTheBandwidthAfterTheLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, start := New(files, Options{Latency: time.Second, Bandwidth: 50_000}), time.Now()
		var players sync.WaitGroup
		for range 3 {
			players.Go(func() {
				w := httptest.NewRecorder()
				h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/a/file", nil))
				if w.Body.String() != content {
					t.Error("the body is wrong")
				}
			})
		}
		players.Wait()
		if took := time.Since(start).Round(100 * time.Millisecond); took != 7*time.Second {
			t.Errorf("took %v, want 1 s and then 6 s", took)
		}
	})
}

func TestADroppedResponseIsACleanPrefix(t *testing.T) {
	server := httptest.NewServer(New(files, Options{Drop: 0.5, Seed: 1}))
	defer server.Close()
	dropped := 0
	for range 60 {
		resp, err := http.Get(server.URL + "/a/file")
		sample.Must(t, err)
		body, err := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		if !strings.HasPrefix(content, string(body)) || (err == nil) != (len(body) == len(content)) {
			t.Fatalf("got %d bytes, %v", len(body), err)
		}
		if err != nil {
			dropped++
		}
	}
	if dropped < 20 || dropped > 40 {
		t.Errorf("%d of 60 were dropped", dropped)
	}
}
