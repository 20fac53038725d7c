//go:build !js

package webtest

import (
	"net/http"
	"os"
	"testing"

	"github.com/satchel/satchel/internal/pipeline/web"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

// The other tests of this package run the build with the tag satchel_small.
func TestAGameWithItsOwnHTTPGetsTheFullBuild(t *testing.T) {
	tab := browser.Start(t, browser.Options{}).NewTab(t)
	out := t.TempDir()
	r, err := web.Build(t.Context(), web.Options{Package: "testdata/hooks", Out: out})
	sample.Must(t, err)
	host := loadertest.NewOrigin()
	defer host.Close()
	host.ServeFS(os.DirFS(out))
	host.Put("index.json", []byte(`[{"concept": "greeting", "concrete-asset": "greeting.txt"}]`))
	host.Put("greeting.txt", []byte("hello"))
	host.Script("greeting.txt", loadertest.Status(http.StatusServiceUnavailable))

	tab.Go(host.URL("index.html"))
	tab.AwaitConsole(`got "hello", <nil>`)
	requests := host.Requests("greeting.txt")
	if r.Small || len(requests) != 2 {
		t.Errorf("small: %v; %d requests", r.Small, len(requests))
	}
	for _, got := range requests {
		if got.Query != "signed" || got.Header.Get("X-Key") != "key" || got.Header.Get("X-Transport") != "game" {
			t.Errorf("the host got %+v", got)
		}
	}
}
