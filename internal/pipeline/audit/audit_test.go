package audit

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/dev/localhost"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func built(t *testing.T, files sample.Files) string {
	out := t.TempDir()
	_, err := build.Run(t.Context(), build.Options{Source: sample.Tree(t, files), Out: out})
	sample.Must(t, err)
	return out
}

func host(t *testing.T, address string) destination.Reader {
	u, err := url.Parse(address)
	sample.Must(t, err)
	h, err := destination.NewHost(u)
	sample.Must(t, err)
	return h
}

func serving(t *testing.T, h http.Handler) destination.Reader {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return host(t, server.URL)
}

// expect runs a check, which must find one problem for each of want.
func expect(t *testing.T, r destination.Reader, o Options, want ...string) (fails bool) {
	t.Helper()
	head, err := destination.ReadHead(t.Context(), r, "live")
	sample.Must(t, err)
	report, err := Run(t.Context(), r, "live", head, o)
	sample.Must(t, err)
	sample.WantError(t, report.Problems, want...)
	if len(report.Problems) != len(want) {
		t.Errorf("want %d, got %v", len(want), report.Problems)
	}
	return report.Problems.Err() != nil
}

func TestAWindowThatWillNotOpenAgainIsAWarning(t *testing.T) {
	out := built(t, sample.Files{"a": "", "satchel.toml": `window = [
		{ variable = "season", value = "summer", from = 2019-06-01, until = 2019-09-01 },
		{ variable = "season", value = "summer", from = 2020-06-01, until = 2020-09-01 },
		{ variable = "season", value = "winter", from = 2019-12-01, until = 2020-01-07, yearly = true },
		{ variable = "event", value = "fair", until = 2020-01-01 },
		{ variable = "event", value = "fair", from = 2999-01-01 }]`})
	if expect(t, destination.NewFolder(out), Options{}, "season=summer ended on 2020-09-01") {
		t.Error("it is an error")
	}
}

func TestGapsInProfilesAreFound(t *testing.T) {
	out := built(t, sample.Files{
		"satchel.toml": `asset = [{ files = "l/{language}/*" }, { files = "p/{platform}/*" }, { files = "s/{season}/*" }, { files = "x/{shop}/*" }]
			window = [{ variable = "season", value = "winter", from = 2030-12-01 }]
			split = [{ variable = "shop", arms = { old = 1, new = 1 } }]`,
		"l/de/a": "", "l/en/a": "", "l/de/b": "", "p/web/c": "", "s/winter/d": "", "s/winter/e": "", "s/e": "", "x/new/f": "",
	})
	seasonal, arm := "s/d: warning: it has no variant outside", "x/f: no variant suits shop=old:"
	expect(t, destination.NewFolder(out), Options{}, "l/b: no variant suits language=en:", seasonal, arm)
	expect(t, destination.NewFolder(out), Options{Languages: []string{"de-AT"}, Platforms: []string{"web", "linux"}}, "p/c: no variant suits platform=linux:", seasonal, arm)
}

func TestMissingAndAlteredFilesAreFound(t *testing.T) {
	out := built(t, sample.Files{"gone": "one", "flipped": "two", "cut": "three"})
	path := func(content string) string { return release.Object{SHA256: release.Sum([]byte(content))}.File().Path }
	cdn := serving(t, localhost.New(os.DirFS(out), localhost.Options{}))
	expect(t, cdn, Options{})

	sample.Must(t, destination.NewFolder(out).Delete(t.Context(), path("one")))
	sample.Write(t, out, sample.Files{path("two"): "owt", path("three"): "th"})
	expect(t, cdn, Options{}, "missing (gone)", "wrong content (flipped)", "wrong content (cut)")
	expect(t, cdn, Options{Quick: true}, "missing (gone)", "wrong content (cut)")
}

func TestWhatAHostLacksIsAWarning(t *testing.T) {
	files := http.FileServer(http.Dir(built(t, sample.Files{"a": "content"})))
	bare := serving(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Range")
		w.Header().Set("Cache-Control", "max-age=86400")
		files.ServeHTTP(w, r)
	}))
	if expect(t, bare, Options{}, "does not serve ranges", "lacks CORS", "delays updates") {
		t.Error("the check failed")
	}
}

func TestTheDocumentedNginxSetUpPasses(t *testing.T) {
	page, err := os.ReadFile("../../../docs/guide/hosting.md")
	sample.Must(t, err)
	_, directives, _ := strings.Cut(string(page), "```nginx")
	directives, _, _ = strings.Cut(directives, "```")
	out := built(t, sample.Files{"a": "content"})
	expect(t, host(t, testenv.NginxFor(t, testenv.NginxOptions{Root: out, Directives: directives}).URL), Options{})
}
