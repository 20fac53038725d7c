package audit

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func TestACheckWaitsForABusyHost(t *testing.T) {
	testenv.Slow(t)
	out := t.TempDir()
	built, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, sample.Files{"a": "content"}), Out: out})
	sample.Must(t, err)
	var gets, heads atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && gets.Add(1) <= 5 || r.Method == http.MethodHead && heads.Add(1) <= 12 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		http.FileServer(http.Dir(out)).ServeHTTP(w, r)
	}))
	defer server.Close()
	base, err := url.Parse(server.URL)
	sample.Must(t, err)
	host, err := destination.NewHost(base)
	sample.Must(t, err)
	report, err := Run(t.Context(), host, "live", built.Head, Options{Quick: true})
	sample.Must(t, err)
	sample.Must(t, report.Problems.Err())
}
